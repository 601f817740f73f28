#include "capture/handover.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/gating.h"
#include "capture/python.h"
#include "source/gate/survey.h"
#include "wire/spliced.h"

enum {
    TOLERATED_PERCENT = 5, /* of the time that passes */
    MAX_DEBT_MS = 10,      /* about what the move itself costs */
    /* For a thread that was last seen inside the allocator. */
    PATIENCE_MS = 1000,
    PATIENCE_MS_PER_THREAD = 10,
    PAIRING_MS = 10000, /* how long a thread may then take from its probe to the gate */
};

/* A burst of calls adds to a debt, which quiet times pay off. */
static bool is_slowed(struct process *process, uint64_t now_ns)
{
    struct process_gating *gating = &process->gating;
    uint64_t cost_ns = process_status(process).cost_ns;
    uint64_t owed_ns = gating->debt_ns + (cost_ns - gating->weighed_cost_ns);
    uint64_t tolerated_ns =
        gating->weighed_ns ? (now_ns - gating->weighed_ns) * TOLERATED_PERCENT / 100 : 0;

    gating->debt_ns = owed_ns - MIN(owed_ns, tolerated_ns);
    gating->weighed_cost_ns = cost_ns;
    gating->weighed_ns = now_ns;
    return gating->debt_ns > MAX_DEBT_MS * MILLISECOND_NS;
}

static void begin(struct process *process)
{
    struct process_gating *gating = &process->gating;
    struct error obstacle;
    enum splice_outcome outcome = gating_open_beside_probes(process, &obstacle);

    if (outcome == SPLICE_FAILED && proc_find_thread(process->pid, 0))
        vector_push(&process->facts->notes,
                    string_format("%sit cannot move to the gate, since %s",
                                  python_wants_gate(process) ? "" : "its probes slow it down, and ",
                                  obstacle.message));
    if (outcome != SPLICE_DONE)
        return;

    number_list tids = proc_list_numbers(process->pid, "task");
    gating->state = GATING_OVERLAPS;
    gating->overlap = memory_zeroed(1, sizeof(*gating->overlap));
    gating->overlap_end_ns =
        clock_now_ns() + (PATIENCE_MS + PATIENCE_MS_PER_THREAD * tids.count) * MILLISECOND_NS;
    VECTOR_FOR_EACH(tid, &tids)
        word_map_obtain(&gating->overlap->unsure_threads, *tid);
    vector_free(&tids);
}

/* The kernel single-steps a probed instruction in a page of its own. */
static bool may_be_in_prologue(const struct process *process, const struct proc_maps *maps,
                               uint64_t pc)
{
    const struct module *module = code_map_find(&process->space.code, pc);
    const struct proc_mapping *mapping = proc_maps_find(maps, pc);

    if (module && module->object)
        return probe_plan_frame_role(module->object, pc - module->bias) != FRAME_ORDINARY;
    return mapping && (strcmp(mapping->path, "[uprobes]") == 0 ||
                       text_starts_with(mapping->path, SPLICED_PATH_PREFIX SPLICED_FILE_PREFIX));
}

/* A thread that is running has its last place in the kernel's eyes, and has got past any other. */
static void rule_out_threads(struct process *process, word_set *unsure)
{
    struct source *source = process->recording->source;
    struct proc_maps maps = proc_read_maps(process->anchor);
    thread_survey threads = {0};
    word_set left = {0};

    if (source->operations->survey(source, process->pid, &threads)) {
        VECTOR_FOR_EACH(thread, &threads) {
            if (word_map_find(unsure, thread->tid) && thread->state != WIRE_THREAD_ABSENT &&
                (thread->is_in_probed_call ||
                 (thread->call < 0 && may_be_in_prologue(process, &maps, thread->position.pc))))
                word_map_obtain(&left, thread->tid);
        }
        word_map_free(unsure);
        *unsure = left;
    }
    vector_free(&threads);
    proc_maps_free(&maps);
}

static void finish(struct lifecycle *lifecycle, struct process *process, bool is_sure)
{
    struct process_gating *gating = &process->gating;
    struct error ignored;

    gating->overlap_end_ns = clock_now_ns() + PAIRING_MS * MILLISECOND_NS;
    gating->state = GATING_ON;
    process->facts->via_gate = true;
    if (!is_sure)
        process_allow_to_settle(process);
    process->attachment->operations->narrow(process->attachment);
    VECTOR_FOR_EACH(probed, &process->probed) {
        probed->groups &= GROUP_OTHERS;
        gating->has_probed_heap |= probe_plan_for(probed->object)->heap_functions.count &&
                                   !splice_has_diverted(gating->splice, probed->object);
    }
    overlap_end(gating->overlap, gating->has_probed_heap);
    process_begin_overhead_window(process);
    python_tend_hooks(process);
    if (!python_wants_gate(process))
        recording_notice_once(
            process->recording, TOPIC_HANDOVER,
            string_format("%s (pid %u) allocates too often for probes, so it has moved "
                          "to the gate",
                          process->facts->comm, process->pid));
    /* A library that has come meanwhile has just lost its probes. */
    if (gating->diverted != gate_survey_take(&process->space.code, NULL).diverted) {
        process_send(process, (struct event){.kind = EVENT_DROPPED, .size = 1});
        probing_retry(lifecycle->probing, process, 0, &ignored);
    }
}

/* The probes' records of the calls that the gate has missed must be in before those stop counting.
 */
static void go_on(struct lifecycle *lifecycle, struct process *process, uint64_t now_ns)
{
    const struct process_facts *facts = process->facts;
    word_set *unsure = &process->gating.overlap->unsure_threads;

    if (word_map_count(unsure))
        rule_out_threads(process, unsure);

    bool is_sure = !word_map_count(unsure);
    if (!is_sure && now_ns < process->gating.overlap_end_ns)
        return;
    lifecycle_drain(lifecycle, true);
    process = roster_find_traced(lifecycle->roster, facts);
    if (process && process->gating.state == GATING_OVERLAPS)
        finish(lifecycle, process, is_sure);
}

bool handover_step(struct lifecycle *lifecycle)
{
    uint64_t now_ns = clock_now_ns();
    bool is_under_way = false;

    if (lifecycle->recording->is_closing ||
        !capture_options_may_record(&lifecycle->recording->options))
        return false;

    number_list pids = roster_list_pids(lifecycle->roster);
    VECTOR_FOR_EACH(pid, &pids) {
        struct process *process = roster_find(lifecycle->roster, *pid);
        struct process_gating *gating = process ? &process->gating : NULL;

        if (!process || process->state != PROCESS_TRACED || process->scan.is_done)
            continue;
        if (gating->state == GATING_UNNEEDED &&
            (is_slowed(process, now_ns) || python_wants_gate(process))) {
            begin(process);
            is_under_way = true;
        } else if (gating->state == GATING_OVERLAPS) {
            go_on(lifecycle, process, now_ns);
            is_under_way = true;
        } else if (gating->overlap && now_ns > gating->overlap_end_ns) {
            overlap_destroy(gating->overlap);
            gating->overlap = NULL;
        }
    }
    vector_free(&pids);
    return is_under_way;
}

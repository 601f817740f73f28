#include "capture/sampling.h"

#include "source/gate/gate.h"

static void explain_cost(const struct process *process, const char *reason)
{
    struct source *source = process->recording->source;

    recording_notice_once(
        process->recording, TOPIC_SAMPLING_COST,
        string_format("%s (pid %u) is sampled inside BPF, since %s. Each call then still "
                      "costs %.1f us or more; the gate cuts that to a few ns, for a program "
                      "that uses a shared allocator on glibc and is started by `memtrace "
                      "--sample` or with LD_PRELOAD=libmemtrace-gate.so",
                      process->facts->comm, process->pid, reason,
                      source->operations->figures(source).call_cost_ns / 1000));
}

/* For a process that has been sampled by its gate so far. */
static void note_bypasses(struct process *process, const struct gate_survey *survey,
                          const library_list *order)
{
    struct process_facts *facts = process->facts;

    if (survey->bypass && !process->sampling.has_lost_gate) {
        process->sampling.has_lost_gate = true;
        vector_push(
            &facts->notes,
            string_format("a library that was loaded later bypasses the gate: %s", survey->bypass));
        process_send(process, (struct event){.kind = EVENT_DROPPED, .size = 1});
    }
    /* How a library was loaded cannot be told from outside, so this is said of all later ones. */
    if (order || !facts->from_start)
        string_list_add_once(
            &facts->notes, "libraries that are loaded with RTLD_DEEPBIND or dlmopen bypass the "
                           "gate, and their blocks are not seen; leave out --sample to see those");
}

void sampling_decide(struct process *process, const library_list *order)
{
    struct gate_survey survey = gate_survey_take(&process->space.code, order);
    struct gate_request request = {process->anchor, process->recording->options.sample_interval,
                                   process->sampling.seed, process->sampling.inherits_samples};
    struct error obstacle;

    if (process->facts->sampler == SAMPLER_GATE)
        note_bypasses(process, &survey, order);
    /* Before the loader's first list there is no allocator yet, and the choice must wait. */
    if (process->facts->sampler || !survey.allocator_libraries)
        return;
    if (gate_prepare(&survey, &request, &obstacle)) {
        process->facts->sampler = SAMPLER_GATE;
        process->settings.is_gated = true;
        process_apply_settings(process);
    } else {
        process->facts->sampler = SAMPLER_BPF;
        explain_cost(process, obstacle.message);
    }
}

void sampling_note_probed(struct process *process, const struct probe_plan *plan)
{
    if (plan->allocators.count && !plan->stands_behind_gate) {
        process->facts->sampler = process->facts->sampler ?: SAMPLER_BPF;
        explain_cost(process, "its allocator is linked into it, or was named with --allocator");
    }
}

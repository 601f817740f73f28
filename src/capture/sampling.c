#include "capture/sampling.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/units.h"
#include "capture/python.h"
#include "source/gate/carried.h"
#include "wire/sampling.h"

enum {
    PATIENCE_MS = 1000 /* for a tracee stop, or for the loader to map libc */
};

static void adopt_interval(struct process *process, uint64_t interval)
{
    process->sampling.interval = interval;
    process_send(process, (struct event){.kind = EVENT_INTERVAL_WIDENED, .size = interval});
}

static void put_off(struct process_sampling *sampling, uint64_t since_ns)
{
    sampling->put_off_ns = since_ns ?: clock_now_ns();
}

static void rule_out_splice(struct process *process, const char *reason)
{
    struct process_sampling *sampling = &process->sampling;

    splice_destroy(sampling->splice, process->pid);
    sampling->splice = NULL;
    sampling->obstacle = string_copy(reason);
}

/* The spliced gate takes the carried one's samples over, since their frees may not pass that. */
static enum splice_outcome update_splice(struct process *process, uint32_t stopped_tid)
{
    struct process_sampling *sampling = &process->sampling;
    bool takes_over = sampling->uses_carried && !process->settings.is_spliced;
    address_list samples =
        takes_over ? process->recording->sink.list_blocks(process->receiver) : (address_list){0};
    struct splice_request request = {.pid = process->pid,
                                     .code = &process->space.code,
                                     .wish = process_gate_wish(process),
                                     .samples = &samples,
                                     .is_supervised = process_is_supervised(process),
                                     .stopped_tid = stopped_tid,
                                     .wants_all = takes_over,
                                     .is_hurried = process->recording->is_announced ||
                                                   process->recording->options.takes_offers};
    struct error obstacle;

    sampling->splice = sampling->splice ?: splice_create();

    enum splice_outcome outcome = splice_update(sampling->splice, &request, &obstacle);
    vector_free(&samples);
    if (outcome == SPLICE_FAILED)
        rule_out_splice(process, obstacle.message);
    if (outcome != SPLICE_DONE)
        return outcome;
    process->settings.is_spliced = true;
    process_apply_settings(process);

    uint64_t interval = splice_interval(sampling->splice);
    if (interval > sampling->interval && interval <= SAMPLING_MAX_INTERVAL) {
        adopt_interval(process, interval);
        vector_push(
            &process->facts->notes,
            string_format("another memtrace uses its gate, so the interval is that one's %s",
                          format_size(interval).text));
    }
    return outcome;
}

static bool needs_splice(const struct process *process, const struct gate_survey *survey)
{
    const struct process_sampling *sampling = &process->sampling;

    return !sampling->uses_carried || (!process->recording->options.spares_carriers &&
                                       (sampling->has_later_library || survey->has_other_callers ||
                                        survey->bypass || python_wants_gate(process)));
}

/* Returns false if that has to wait for a tracee stop. */
static bool splice(struct process *process, const struct gate_survey *survey, uint32_t stopped_tid,
                   bool is_late)
{
    struct process_sampling *sampling = &process->sampling;

    if (sampling->obstacle || sampling->spliced_allocators == survey->allocators)
        return true;

    /* A forked child has all that an errand would map. */
    bool is_waiting = process_is_supervised(process) && !stopped_tid && !sampling->splice &&
                      !sampling->inherits_splice;
    if (is_waiting || update_splice(process, stopped_tid) == SPLICE_NEEDS_STOP) {
        if (!is_late)
            return false;
        rule_out_splice(process, "none of its threads could be held to map the gate");
    }
    sampling->spliced_allocators = survey->allocators;
    return true;
}

static void wake_carried(struct process *process, const struct gate_survey *survey)
{
    struct error ignored;

    process->sampling.uses_carried =
        carried_prepare(process->anchor, survey, process_gate_wish(process), &ignored);
}

/* For a process that only its carried gate samples. */
static void note_bypasses(struct process *process, const struct gate_survey *survey)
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
    if (process->sampling.has_later_library || !facts->from_start)
        string_list_add_once(
            &facts->notes, "libraries that are loaded with RTLD_DEEPBIND or dlmopen bypass the "
                           "gate, and their blocks are not seen; leave out --sample to see those");
}

/* Why calls that the program is known to make pass no gate, or NULL. */
static const char *find_shortfall(const struct process *process, const struct gate_survey *survey)
{
    const struct process_sampling *sampling = &process->sampling;

    if (sampling->splice)
        return splice_first_refusal(sampling->splice);
    if (sampling->uses_carried && !process->settings.is_spliced && !survey->has_other_callers)
        return NULL;
    return sampling->obstacle ?: "not all of its calls pass the gate that it carries";
}

static bool conclude(struct process *process, const struct gate_survey *survey, struct error *error)
{
    struct process_sampling *sampling = &process->sampling;
    struct source *source = process->recording->source;
    bool relies_on_carried = sampling->uses_carried && !process->settings.is_spliced;
    const char *shortfall = find_shortfall(process, survey);

    process->facts->sampler = sampling->splice || relies_on_carried ? SAMPLER_GATE : SAMPLER_BPF;
    sampling->falls_short = shortfall != NULL;
    sampling->could_carry = !survey->carried && !survey->has_other_callers && !survey->bypass;
    if (relies_on_carried)
        note_bypasses(process, survey);
    if (shortfall && process->recording->options.via == VIA_GATE)
        return error_set(error, "it cannot have the gate, since %s; leave out --via gate",
                         shortfall);
    if (shortfall && proc_find_thread(process->pid, 0))
        recording_notice_once(
            process->recording, TOPIC_SAMPLING_COST,
            string_format("%s (pid %u) is %ssampled inside BPF, since %s. Each such call costs "
                          "%.1f us or more, where the gate would cost a few ns",
                          process->facts->comm, process->pid,
                          process->facts->sampler == SAMPLER_GATE ? "partly " : "", shortfall,
                          source->operations->figures(source).call_cost_ns / 1000));
    return true;
}

bool sampling_decide(struct process *process, const library_list *order, uint32_t stopped_tid,
                     struct error *error)
{
    struct process_sampling *sampling = &process->sampling;
    const struct capture_options *options = &process->recording->options;
    struct gate_survey survey = gate_survey_take(&process->space.code, order);
    uint64_t put_off_ns = sampling->put_off_ns;
    bool is_late = put_off_ns && clock_now_ns() - put_off_ns > PATIENCE_MS * MILLISECOND_NS;
    bool is_first = !process->facts->sampler;
    bool may_carry = is_first && options->via != VIA_UPROBES;

    survey.is_carried_first = sampling->is_carried_first |= survey.is_carried_first;
    sampling->has_later_library |= order && !is_first;
    sampling->put_off_ns = 0;
    if (!survey.allocators)
        return true;
    if (options->via == VIA_UPROBES && !sampling->obstacle)
        sampling->obstacle = string_copy("--via uprobes was given");
    /* The loader has yet to map the libraries. */
    if (process_is_supervised(process) ? process->startup.is_loading
                                       : !survey.has_libc && survey.has_loader && !is_late) {
        put_off(sampling, process_is_supervised(process) ? 0 : put_off_ns);
        return true;
    }
    if (may_carry && !sampling->uses_carried &&
        ((!survey.has_other_callers && !python_wants_gate(process)) || options->spares_carriers ||
         sampling->inherits_carried))
        wake_carried(process, &survey);
    if (needs_splice(process, &survey) &&
        !splice(process, &survey, stopped_tid, is_late && !order)) {
        put_off(sampling, order ? 0 : put_off_ns);
        return true;
    }
    if (may_carry && !sampling->uses_carried && !sampling->splice)
        wake_carried(process, &survey);
    return conclude(process, &survey, error);
}

unsigned sampling_choose_probes(const struct process *process, struct object *object)
{
    const struct process_sampling *sampling = &process->sampling;
    const struct probe_plan *plan = probe_plan_for(object);

    if (plan->is_spliced_gate)
        return sampling->splice && object == process->space.code.spliced.object ? GROUP_GATE : 0;
    /* A function of --allocator may end by jumping to the gate's malloc, whose exits are then
     * probed. */
    if (plan->gate_state)
        return (sampling->uses_carried ? GROUP_GATE : 0) |
               (sampling->splice || sampling->put_off_ns ? 0 : GROUP_UNWRAPPED);
    if (sampling->put_off_ns || (sampling->splice && splice_has_diverted(sampling->splice, object)))
        return GROUPS_BESIDE_HEAP;
    return sampling->uses_carried && !process->settings.is_spliced
               ? GROUPS_BESIDE_HEAP | GROUP_UNWRAPPED
               : GROUPS_WITHOUT_GATE;
}

bool sampling_check(struct process *process)
{
    struct process_sampling *sampling = &process->sampling;

    if (sampling->put_off_ns)
        return !process->startup.is_loading &&
               clock_now_ns() - sampling->put_off_ns > PATIENCE_MS * MILLISECOND_NS;

    if (!sampling->splice || process_check_splice(process, sampling->splice))
        return false;
    sampling->spliced_allocators = 0;
    return true;
}

bool sampling_widen(struct process *process, uint64_t factor)
{
    struct process_sampling *sampling = &process->sampling;
    uint64_t interval = MIN(sampling->interval * factor, SAMPLING_MAX_INTERVAL);

    if (process->facts->sampler != SAMPLER_GATE || interval <= sampling->interval)
        return false;
    sampling->seed = sampling_mix(sampling->seed) | 1;

    struct gate_survey survey = gate_survey_take(&process->space.code, NULL);
    bool is_set = sampling->uses_carried &&
                  carried_set_interval(process->anchor, &survey, interval, sampling->seed);
    if (sampling->splice || process->gating.splice)
        is_set = splice_set_interval(sampling->splice ?: process->gating.splice, interval,
                                     sampling->seed);
    if (is_set)
        adopt_interval(process, interval);
    return is_set;
}

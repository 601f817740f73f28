#include "capture/gating.h"

#include <errno.h>

#include "base/clock.h"
#include "capture/leak_requests.h"
#include "capture/python.h"
#include "capture/target.h"
#include "object/diversion_plan.h"
#include "source/gate/survey.h"

enum {
    PATIENCE_MS = 20 /* for a tracee stop that comes by itself */
};

static bool must_have_gate(const struct capture_options *options)
{
    return options->lacks_bpf || options->via == VIA_GATE;
}

static bool must_clear(const struct process *process)
{
    return process->recording->options.clears && process_is_supervised(process);
}

static bool must_tell_allocators(const struct process *process)
{
    return process->recording->options.tells_allocators && process_is_supervised(process);
}

void gating_begin(struct process *process, const struct process *parent)
{
    const struct capture_options *options = &process->recording->options;

    process->gating = (struct process_gating){
        .state = !capture_options_may_record(options) ? GATING_RULED_OUT
                 : must_have_gate(options) || must_clear(process) || must_tell_allocators(process)
                     ? GATING_WANTED
                 /* Each such call waits for memtrace anyway. */
                 : options->awaited_calls ? GATING_RULED_OUT
                                          : GATING_UNNEEDED,
        .inherits_splice = parent && (parent->gating.splice || parent->gating.inherits_splice),
        .has_just_begun = !parent && process_is_supervised(process)};
    process->settings.may_move = process->gating.state == GATING_UNNEEDED;
}

static struct splice_request request_for(struct process *process, uint32_t stopped_tid)
{
    const struct recording *recording = process->recording;

    return (struct splice_request){.pid = process->pid,
                                   .code = &process->space.code,
                                   .wish = process_gate_wish(process),
                                   .stopped_tid = stopped_tid,
                                   .is_supervised = process_is_ptraced(process),
                                   .wants_all = must_have_gate(&recording->options) ||
                                                !process->gating.recorder,
                                   .has_own_filter = recording->options.trusts_libc,
                                   .is_hurried = recording->options.takes_offers};
}

static bool open_recorder(struct process *process, const struct splice_request *splicing,
                          struct error *error)
{
    struct recording *recording = process->recording;
    const struct capture_options *options = &recording->options;
    struct recorder_request request = {.splice = process->gating.splice,
                                       .splicing = splicing,
                                       .host = &recording->host,
                                       .process = process,
                                       .space = &process->space,
                                       .bell = recording->bell,
                                       .buffer_bytes = options->ring_size,
                                       .awaited_calls = options->awaited_calls,
                                       .sample_interval = options->sample_interval,
                                       .seed = process->sampling.seed,
                                       .follows_loader = options->lacks_bpf,
                                       .has_just_begun = process->gating.has_just_begun,
                                       .clears = must_clear(process)};

    process->gating.recorder = recorder_open(&request, error);
    if (!process->gating.recorder)
        return false;
    vector_push(&recording->gated, process);
    process->settings.gate = splice_gate(process->gating.splice);
    process->settings.gate_counter = recorder_counter_address(process->gating.recorder);
    process_apply_settings(process);
    return true;
}

static enum splice_outcome update(struct process *process, const struct splice_request *request,
                                  struct error *error)
{
    struct process_gating *gating = &process->gating;
    bool is_first = !gating->recorder;

    if (is_first && request->is_supervised && !request->stopped_tid)
        return SPLICE_NEEDS_STOP;
    gating->splice = gating->splice ?: splice_create();

    enum splice_outcome outcome = splice_update(gating->splice, request, error);
    if (outcome != SPLICE_DONE)
        return outcome;
    if (is_first && !open_recorder(process, request, error))
        return SPLICE_FAILED;
    gating->diverted = gate_survey_take(&process->space.code, NULL).diverted;
    recorder_take_modules(gating->recorder);
    if (is_first)
        recorder_wake(gating->recorder);
    return SPLICE_DONE;
}

static void rule_out(struct process *process)
{
    /* The probes that take over may miss a call. Without them, the process is given up. */
    if (process->gating.recorder && !must_have_gate(&process->recording->options)) {
        process_send(process, (struct event){.kind = EVENT_DROPPED, .size = 1});
        process_allow_to_settle(process);
    }
    process_close_gate(process);
    process->gating.state = GATING_RULED_OUT;
    process->facts->via_gate = process->settings.may_move = false;
    process_apply_settings(process);
}

/* The plans take longest, so they are made before a thread has to wait. */
enum splice_outcome gating_open_beside_probes(struct process *process, struct error *error)
{
    if (process_status(process).has_return_probes) {
        error_set(error, "another tracer has return probes in it");
        rule_out(process);
        return SPLICE_FAILED;
    }
    VECTOR_FOR_EACH(module, &process->space.code.modules) {
        if (gate_survey_is_diverted(module))
            diversion_plan_for(module->object);
    }

    struct splice_request request =
        request_for(process, process_is_ptraced(process) ? errand_stop_tracee(process->pid) : 0);
    enum splice_outcome outcome = update(process, &request, error);
    /* Go's threads get signals all the time. The probes' cost will bring about another try. */
    if (outcome == SPLICE_FAILED && error->cause == EAGAIN) {
        process_close_gate(process);
        process->gating.state = GATING_UNNEEDED;
        return SPLICE_NEEDS_STOP;
    }
    if (outcome == SPLICE_FAILED)
        rule_out(process);
    return outcome;
}

static bool go_without(struct process *process, const char *obstacle, struct error *error)
{
    const struct capture_options *options = &process->recording->options;
    bool had_gate = process->gating.recorder != NULL;

    rule_out(process);
    if (options->lacks_bpf)
        return error_set(error, TARGET_WITHOUT_GATE, obstacle);
    if (options->via == VIA_GATE)
        return error_set(error, "it cannot have the gate, since %s; leave out --via gate",
                         obstacle);
    vector_push(&process->facts->notes,
                string_format(had_gate ? "it went back from the gate to the probes, since %s"
                              : !must_clear(process)
                                  ? "it cannot have the gate, since %s"
                                  : "stale pointers in its new blocks can hide leaks: it cannot "
                                    "have the gate that clears them, since %s",
                              obstacle));
    return true;
}

/* Without BPF, only the gate can tell when the loader has done its work. */
static bool is_too_early(const struct process *process)
{
    return process->startup.is_loading && process_is_supervised(process) &&
           !process->recording->options.lacks_bpf;
}

/* Once its heap has probes, it gets the gate by a handover instead. */
static void foresee_need(struct process *process)
{
    if (process->gating.state != GATING_UNNEEDED ||
        !(python_wants_gate(process) || leak_requests_want_gate(process)))
        return;
    VECTOR_FOR_EACH(probed, &process->probed) {
        if (probe_plan_for(probed->object)->heap_functions.count)
            return;
    }
    process->gating.state = GATING_WANTED;
    process->settings.may_move = false;
}

bool gating_decide(struct process *process, uint32_t stopped_tid, struct error *error)
{
    struct process_gating *gating = &process->gating;
    uint64_t put_off_ns = gating->put_off_ns;
    bool is_late = put_off_ns && clock_now_ns() - put_off_ns > PATIENCE_MS * MILLISECOND_NS &&
                   !process->startup.is_loading && !stopped_tid;
    struct error obstacle;

    gating->put_off_ns = 0;
    foresee_need(process);
    if (gating->state != GATING_WANTED && gating->state != GATING_ON)
        return true;

    struct gate_survey survey = gate_survey_take(&process->space.code, NULL);
    if (survey.diverted == gating->diverted && !is_too_early(process))
        return true;
    /* A process that is ptraced only for a match stop makes no stop for the gate by itself. */
    if (!stopped_tid && process_is_ptraced(process) && (is_late || !process_is_supervised(process)))
        stopped_tid = errand_stop_tracee(process->pid);

    struct splice_request request = request_for(process, stopped_tid);
    enum splice_outcome outcome =
        is_too_early(process) ? SPLICE_NEEDS_STOP : update(process, &request, &obstacle);
    if (outcome == SPLICE_FAILED)
        return go_without(process, obstacle.message, error);
    if (outcome == SPLICE_NEEDS_STOP) {
        gating->put_off_ns = put_off_ns ?: clock_now_ns();
        return true;
    }
    if (is_late && stopped_tid)
        process_allow_to_settle(process);
    gating->state = GATING_ON;
    gating->has_probed_heap = splice_first_refusal(gating->splice) != NULL;
    process->facts->via_gate = true;
    if (process->recording->options.sample_interval)
        process->facts->sampler = SAMPLER_GATE;
    return true;
}

unsigned gating_choose_probes(const struct process *process, const struct object *object)
{
    const struct process_gating *gating = &process->gating;

    return gating->put_off_ns ||
                   (gating->state == GATING_ON && splice_has_diverted(gating->splice, object))
               ? GROUP_OTHERS
               : GROUPS_WITHOUT_GATE;
}

bool gating_check(struct process *process)
{
    struct process_gating *gating = &process->gating;

    if (gating->state == GATING_ON)
        process_check_recorder(process, true);
    if (gating->put_off_ns || gating->state != GATING_ON)
        return gating->put_off_ns != 0;
    if (process_check_splice(process, gating->splice))
        return false;
    gating->diverted = 0;
    return true;
}

#include "capture/probing.h"

#include <errno.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "base/units.h"
#include "capture/blind_spots.h"
#include "capture/gating.h"
#include "capture/leak_requests.h"
#include "capture/python.h"
#include "capture/sampling.h"
#include "capture/target.h"
#include "stack/heap_calls.h"
#include "wire/sampling.h"

void probing_begin(struct probing *probing, const struct capture_options *options)
{
    probing->policy =
        (struct probe_policy){.custom = options->custom,
                              .folders = options->folders,
                              .sampling = options->sample_interval != 0,
                              .may_record = capture_options_may_record(options),
                              .lacks_bpf = options->lacks_bpf,
                              .exits_at_returns = options->awaited_calls & AWAIT_ALLOCATIONS,
                              .is_tracer = options->launches && options->keep_ptrace,
                              .scans = options->scans,
                              .seizes_at_exit = options->seizes_at_exit};
    probing->objects.policy = &probing->policy;
}

/* Else a gate records, or the probes see each call. */
static bool samples_with_bpf(const struct probing *probing)
{
    return probing->policy.sampling && !probing->policy.lacks_bpf;
}

/* A function of --allocator can end by jumping into another file, whose exits are then its own. */
static void plan_onward_exits(const struct code_map *code)
{
    VECTOR_FOR_EACH(module, &code->modules) {
        const string_list *onward = module->object ? &probe_plan_for(module->object)->onward : NULL;

        for (size_t i = 0; onward && i < onward->count; i++) {
            VECTOR_FOR_EACH(other, &code->modules) {
                if (other->object)
                    probe_plan_add_onward(other->object, onward->items[i]);
            }
        }
    }
}

/*
 * A spliced gate may later take the place of the probes that stand beside a carried one, so those
 * are added by themselves.
 */
static bool set_groups(struct process *process, const struct module *module, unsigned present,
                       unsigned wanted, struct error *error)
{
    const struct attachment_operations *source = process->attachment->operations;
    unsigned added = wanted & ~present;
    unsigned apart = added & GROUP_WRAPPED ? 0 : added & GROUP_UNWRAPPED;

    if (present & ~wanted & GROUP_UNWRAPPED)
        source->drop_groups(process->attachment, module->object, GROUP_UNWRAPPED);
    return (added == apart ||
            source->add_module(process->attachment, module, added & ~apart, error)) &&
           (!apart || source->add_module(process->attachment, module, apart, error));
}

static void note_probed(struct probing *probing, struct process *process, struct object *object)
{
    const struct probe_plan *plan = probe_plan_for(object);
    const char *caveat = process_status(process).caveat;

    if (caveat)
        string_list_add_once(&process->facts->notes, caveat);
    if (plan->is_annotated)
        process_send(process, (struct event){.kind = EVENT_ANNOTATIONS_FOUND});
    VECTOR_FOR_EACH(name, &plan->allocators)
        string_list_add_once(&process->facts->allocators, *name);
    VECTOR_FOR_EACH(symbol, &plan->custom_symbols)
        string_list_add_once(&probing->custom_found, *symbol);
}

static bool probe_module(struct probing *probing, struct process *process,
                         const struct module *module, struct error *error)
{
    struct probed_object *known = process_find_probed(process, module->object);
    unsigned present = known ? known->groups : 0;
    unsigned wanted = samples_with_bpf(probing) ? sampling_choose_probes(process, module->object)
                                                : gating_choose_probes(process, module->object);

    /* While a choice waits, what is in place stays. */
    if (process_awaits_stop(process) || (present & GROUP_WRAPPED))
        wanted |= present;
    if (!set_groups(process, module, present, wanted, error))
        return false;
    if (known) {
        known->groups = wanted | (present & ~GROUP_UNWRAPPED);
    } else {
        vector_push(&process->probed, (struct probed_object){module->object, wanted});
        note_probed(probing, process, module->object);
    }
    return true;
}

/* So it is after a list that was cut, until the next one, and for good if the process has ended. */
static bool has_lost_its_modules(const struct process *process)
{
    const struct code_map *code = &process->space.code;

    return process->probed.count && code->modules.count <= (code->spliced.object != NULL);
}

/* `order` is the loader's list, or NULL. For `stopped_tid`, see sampling_decide. */
static bool probe_new_modules(struct probing *probing, struct process *process,
                              const library_list *order, uint32_t stopped_tid, struct error *error)
{
    const string_list *allocators = &process->facts->allocators;
    size_t probed_before = process->probed.count;

    if (has_lost_its_modules(process))
        return true;
    python_take_modules(process);
    if (samples_with_bpf(probing) ? !sampling_decide(process, order, stopped_tid, error)
                                  : !gating_decide(process, stopped_tid, error))
        return false;
    plan_onward_exits(&process->space.code);
    VECTOR_FOR_EACH(module, &process->space.code.modules) {
        if (!module->object)
            continue;
        blind_spots_note(process, module->object);
        process->has_replaced_calls |= heap_calls_are_replaced_by(module->object);
        if (probe_plan_for(module->object)->probes.count &&
            !probe_module(probing, process, module, error))
            return false;
    }
    process->settings.has_glibc =
        string_list_has(allocators, "glibc") && !string_list_has(allocators, "musl");
    process_apply_settings(process);
    python_tend_hooks(process);
    leak_requests_take_modules(process, order || stopped_tid);
    if (process->probed.count > probed_before && !process_is_supervised(process) &&
        !probing->policy.sampling)
        process_allow_to_settle(process);
    return true;
}

static bool attach_source(struct probing *probing, struct process *process,
                          const struct process *parent, struct error *error)
{
    const struct capture_options *options = &process->recording->options;
    struct source *source = process->recording->source;
    uint32_t number = ++probing->attach_count;

    process->space = (struct address_space){
        .stacks = &probing->stacks,
        .code = {.objects = &probing->objects,
                 .files = process->facts->files,
                 .tid = process->anchor},
    };
    gating_begin(process, parent);
    process->settings.can_hold = process_is_ptraced(process);
    process->sampling.interval = process->sampling.interval ?: options->sample_interval;
    process->sampling.seed = sampling_mix(options->seed + sampling_mix(number)) | 1;

    struct attach_request request = {.pid = process->pid,
                                     .anchor = process->anchor,
                                     .process = process,
                                     .space = &process->space,
                                     .settings = process->settings,
                                     .seed = process->sampling.seed,
                                     .waits_at_exit = options->seizes_at_exit};
    process->attachment = source->operations->attach(source, &request, error);
    if (!process->attachment)
        return false;
    process->state = PROCESS_TRACED;
    return true;
}

static bool check_program(struct probing *probing, struct process *process, struct error *error)
{
    AUTO_FREE char *path = NULL;
    int descriptor = proc_open_program(process->anchor, &path);

    if (descriptor < 0 && errno == EACCES && proc_find_thread(process->pid, 0))
        return error_set(error, "memtrace may not read its program; run as root, or add "
                                "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
    if (descriptor < 0)
        return error_set(error, "it ended before probes could be placed");

    blind_spots_note_privileges(process, descriptor);

    const struct object *program =
        object_store_obtain(&probing->objects, descriptor, path, process->facts->files);
    process->startup.is_loading = program && program->has_interpreter;
    return !program || target_check_program(program, error);
}

static bool probe_present_modules(struct probing *probing, struct process *process,
                                  struct error *error)
{
    process->space.code.modules.count = 0;
    code_map_read_present(&process->space.code);
    return probe_new_modules(probing, process, NULL, 0, error);
}

static bool probe_first_modules(struct probing *probing, struct process *process,
                                const struct process *parent, struct error *error)
{
    /* A child that has yet to run has just the code that its parent had. */
    if (process_is_supervised(process) && parent && parent->state == PROCESS_TRACED) {
        vector_append(&process->space.code.modules, parent->space.code.modules.items,
                      parent->space.code.modules.count);
        return probe_new_modules(probing, process, NULL, 0, error);
    }
    if (!check_program(probing, process, error) || !probe_present_modules(probing, process, error))
        return false;
    /* A running process may have loaded a library before the loader's probe was in place. */
    return process_is_supervised(process) || probe_present_modules(probing, process, error);
}

static bool start_recording(struct probing *probing, struct process *process,
                            const struct process *parent, struct error *error)
{
    struct source *source = process->recording->source;

    /* Once the source has seen the exit, the pid may be a stranger's. */
    if (!source->operations->is_watching(source, process->pid))
        return error_set(error, "it ended before probes could be placed");
    if (!attach_source(probing, process, parent, error) ||
        !probe_first_modules(probing, process, parent, error))
        return false;
    process->startup.is_loading &=
        process_is_supervised(process) && !parent && process_status(process).follows_loader;
    process->settings.is_recording = true;
    process_apply_settings(process);
    process_begin_overhead_window(process);
    process->first_cpu_ns = process->overhead.start_cpu_ns;
    return true;
}

/*
 * A library that could not be opened for lack of a descriptor may hold an allocator. That lack also
 * looks like other failures, so it replaces whatever `error` has.
 */
static bool check_no_shortage(unsigned shortages_before, struct error *error)
{
    return shortage_count() == shortages_before || error_set(error, SHORTAGE_WORDS);
}

static void give_up(struct process *process, const struct error *error)
{
    vector_push(&process->facts->notes, string_format("not traced: %s", error->message));
    string_list_free(&process->facts->allocators);
    process_detach(process);
}

bool probing_attach(struct probing *probing, struct process *process, const struct process *parent,
                    unsigned shortages, struct error *error)
{
    bool has_started = start_recording(probing, process, parent, error);

    if (check_no_shortage(shortages, error) && has_started)
        return true;
    give_up(process, error);
    return false;
}

/* Before 2.35, glibc's list leaves out what dlmopen has loaded, such as a second copy of libc. */
static bool has_partial_list(const struct code_map *code)
{
    VECTOR_FOR_EACH(module, &code->modules) {
        unsigned version = module->object ? probe_plan_for(module->object)->glibc_version : 0;

        if (version)
            return version < 35;
    }
    return false;
}

bool probing_change_libraries(struct probing *probing, struct process *process,
                              const struct library_change *change, struct error *error)
{
    unsigned shortages = shortage_count();

    address_space_apply_change(&process->space, change);
    if (has_partial_list(&process->space.code))
        address_space_add_unlisted(&process->space);
    process->startup.is_loading = false;

    /* A process that has ended meanwhile has missed nothing. */
    bool is_covered = process->recording->is_closing ||
                      probe_new_modules(probing, process, &change->libraries, 0, error) ||
                      error->cause == ESRCH;
    if (check_no_shortage(shortages, error) && is_covered)
        return true;
    give_up(process, error);
    return false;
}

bool probing_review(struct probing *probing, struct process *process, uint32_t stopped_tid,
                    struct error *error)
{
    if (process->state != PROCESS_TRACED || process->recording->is_closing || process->scan.is_done)
        return true;
    python_tend_hooks(process);
    if (!(stopped_tid                 ? process_awaits_stop(process)
          : samples_with_bpf(probing) ? sampling_check(process)
                                      : gating_check(process)))
        return true;
    return probing_retry(probing, process, stopped_tid, error);
}

bool probing_retry(struct probing *probing, struct process *process, uint32_t stopped_tid,
                   struct error *error)
{
    unsigned shortages = shortage_count();
    bool is_covered =
        probe_new_modules(probing, process, NULL, stopped_tid, error) || error->cause == ESRCH;
    if (check_no_shortage(shortages, error) && is_covered)
        return true;
    give_up(process, error);
    return false;
}

void probing_describe_missing_functions(const struct probing *probing, string_list *notes)
{
    if (!probing->policy.custom)
        return;
    VECTOR_FOR_EACH(each, &probing->policy.custom->functions) {
        if (!each->optional && !string_list_has(&probing->custom_found, each->function.symbol))
            vector_push(notes, string_format("--allocator: no traced file defines %s; check the "
                                             "name with `nm`, and give C++ names mangled",
                                             each->function.symbol));
    }
}

void probing_describe_limits(const struct probing *probing, string_list *notes)
{
    if (probing->objects.reached_limit)
        vector_push(notes,
                    string_format("reached the limit of %s files mapped at once; stacks are cut in "
                                  "further ones",
                                  format_count(OBJECT_STORE_LIMIT).text));
    if (probing->stacks.reached_frame_limit)
        vector_push(notes, string_format("reached the limit of %s distinct frames; stacks are cut "
                                         "at further ones",
                                         format_count(STACK_STORE_FRAME_LIMIT).text));
    if (probing->stacks.reached_stack_limit)
        vector_push(notes, string_format("reached the limit of %s of stacks; further ones are cut",
                                         format_size(STACK_STORE_BYTE_LIMIT).text));
}

void probing_free(struct probing *probing)
{
    string_list_free(&probing->custom_found);
    stack_store_free(&probing->stacks);
    object_store_free(&probing->objects);
}

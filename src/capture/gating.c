/* Chooses how a process is sampled: by a gate that it carries, or else inside BPF. */
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/state.h"
#include "wire/gate.h"
#include "wire/sampling.h"

struct survey {
    const struct module *gate;
    const struct module *first_library; /* of the gate and the allocators, in the loader's order */
    size_t allocator_libraries;
    const char *obstacle;
};

static const struct probe_plan *plan_of(const struct module *module)
{
    static const struct probe_plan empty;

    return module && module->object ? probe_plan_for(module->object) : &empty;
}

static const struct module *module_with_bias(const struct process *process, uint64_t bias)
{
    VECTOR_FOR_EACH(module, &process->space.code.modules) {
        if (module->bias == bias && module->object)
            return module;
    }
    return NULL;
}

static struct survey survey_process(const struct process *process, const library_list *order)
{
    const struct object *counted = NULL;
    struct survey survey = {0};

    VECTOR_FOR_EACH(module, &process->space.code.modules) {
        const struct probe_plan *plan = plan_of(module);

        if (plan->gate_state && !survey.gate)
            survey.gate = module;
        if (plan->stands_behind_gate && module->object != counted) {
            survey.allocator_libraries++;
            counted = module->object;
        }
        if (plan->bypasses_gate)
            survey.obstacle = "it calls tcmalloc or mimalloc by their own names";
        if (probe_plan_has_allocator(plan, "musl"))
            survey.obstacle = "it uses musl";
    }
    for (size_t i = 0; order && i < order->count && !survey.first_library; i++) {
        const struct module *module = module_with_bias(process, order->items[i].bias);

        if (plan_of(module)->gate_state || plan_of(module)->stands_behind_gate)
            survey.first_library = module;
    }
    return survey;
}

/* The descriptor stays with one address space, so an exec cannot put the write elsewhere. */
static const char *set_up_gate(struct capture *capture, struct process *process,
                               const struct survey *survey)
{
    AUTO_CLOSE int memory = proc_open(process->anchor, "mem", O_RDWR);
    off_t address = (off_t)(survey->gate->bias + plan_of(survey->gate)->gate_state);
    struct gate_state state;

    if (pread(memory, &state, sizeof(state), address) != sizeof(state))
        return "its gate cannot be read";
    if (state.magic != GATE_MAGIC)
        return "its gate is of another version of memtrace";
    if (!state.in_use && survey->allocator_libraries > 1 &&
        plan_of(survey->first_library) != plan_of(survey->gate))
        return "an allocator comes before the gate in LD_PRELOAD";

    /*
     * A gate that is awake may serve another memtrace too. A child's may be asleep although its
     * samples count: removing anyone's probes also clears those that a child has only inherited.
     */
    struct gate_settings settings = {capture->options.sample_interval, state.settings.epoch,
                                     process->space.shared->seed};
    if (state.semaphore && state.settings.interval && state.settings.interval != settings.interval)
        return "another memtrace is using its gate with another interval";
    if ((!state.semaphore && !process->inherits_samples) || !settings.epoch)
        settings.epoch = settings.epoch % UINT16_MAX + 1;
    if (pwrite(memory, &settings, sizeof(settings),
               address + (off_t)offsetof(struct gate_state, settings)) != sizeof(settings))
        return "its gate cannot be written to";
    return NULL;
}

static void explain_cost(struct capture *capture, const struct process *process, const char *reason)
{
    if (capture->explained_sampling)
        return;
    capture->explained_sampling = true;
    vector_push(
        &capture->notices,
        string_format("%s (pid %u) is sampled inside BPF, since %s. Each call then still "
                      "costs %.1f us or more; the gate cuts that to a few ns, for a program "
                      "that uses a shared allocator on glibc and is started by `memtrace "
                      "--sample` or with LD_PRELOAD=libmemtrace-gate.so",
                      process->facts->comm, process->pid, reason,
                      capture->programs->shared->trap_ns[0] * 1.5 / 1000));
}

void gating_decide(struct capture *capture, struct process *process, const library_list *order)
{
    struct survey survey = survey_process(process, order);
    struct process_facts *facts = process->facts;

    if (facts->sampler == SAMPLER_GATE && survey.obstacle && !process->lost_gate) {
        process->lost_gate = true;
        vector_push(&facts->notes,
                    string_format("a library that was loaded later bypasses the gate: %s",
                                  survey.obstacle));
        process_send(capture, process, (struct event){.kind = EVENT_DROPPED, .size = 1});
    }
    /* How a library was loaded cannot be told from outside, so this is said of all later ones. */
    if (facts->sampler == SAMPLER_GATE && (order || !facts->from_start))
        string_list_add_once(
            &facts->notes, "libraries that are loaded with RTLD_DEEPBIND or dlmopen bypass the "
                           "gate, and their blocks are not seen; leave out --sample to see those");
    /* Only the program and the loader are there before the loader's first list. */
    if (facts->sampler || !survey.allocator_libraries)
        return;

    const char *obstacle = survey.obstacle
                               ?: !survey.gate ? "it carries no gate"
                                               : set_up_gate(capture, process, &survey);
    facts->sampler = obstacle ? SAMPLER_BPF : SAMPLER_GATE;
    if (obstacle)
        explain_cost(capture, process, obstacle);
}

void gating_note_probed(struct capture *capture, struct process *process,
                        const struct object *object)
{
    const struct probe_plan *plan = object->probe_plan;

    if (plan->allocators.count && !plan->stands_behind_gate) {
        process->facts->sampler = process->facts->sampler ?: SAMPLER_BPF;
        explain_cost(capture, process,
                     "its allocator is linked into it, or was named with --allocator");
    }
}

#include "source/gate/gate.h"

#include <fcntl.h>
#include <unistd.h>

#include "object/probe_plan.h"
#include "proc/procfs.h"
#include "wire/gate.h"

static const struct probe_plan *plan_of(const struct module *module)
{
    static const struct probe_plan empty;

    return module && module->object ? probe_plan_for(module->object) : &empty;
}

static const struct module *module_with_bias(const struct code_map *code, uint64_t bias)
{
    VECTOR_FOR_EACH(module, &code->modules) {
        if (module->bias == bias && module->object)
            return module;
    }
    return NULL;
}

struct gate_survey gate_survey_take(const struct code_map *code, const library_list *order)
{
    const struct object *counted = NULL;
    struct gate_survey survey = {0};

    VECTOR_FOR_EACH(module, &code->modules) {
        const struct probe_plan *plan = plan_of(module);

        if (plan->gate_state && !survey.gate)
            survey.gate = module;
        if (plan->stands_behind_gate && module->object != counted) {
            survey.allocator_libraries++;
            counted = module->object;
        }
        if (plan->bypasses_gate)
            survey.bypass = "it calls tcmalloc or mimalloc by their own names";
        if (probe_plan_has_allocator(plan, "musl"))
            survey.bypass = "it uses musl";
    }
    for (size_t i = 0; order && i < order->count && !survey.first_library; i++) {
        const struct module *module = module_with_bias(code, order->items[i].bias);

        if (plan_of(module)->gate_state || plan_of(module)->stands_behind_gate)
            survey.first_library = module;
    }
    return survey;
}

/* The descriptor stays with one address space, so an exec cannot put the write elsewhere. */
static bool write_settings(const struct gate_survey *survey, const struct gate_request *request,
                           struct error *error)
{
    AUTO_CLOSE int memory = proc_open(request->tid, "mem", O_RDWR);
    off_t address = (off_t)(survey->gate->bias + plan_of(survey->gate)->gate_state);
    struct gate_state state;

    if (pread(memory, &state, sizeof(state), address) != sizeof(state))
        return error_set(error, "its gate cannot be read");
    if (state.magic != GATE_MAGIC)
        return error_set(error, "its gate is of another version of memtrace");
    if (!state.in_use && survey->allocator_libraries > 1 &&
        plan_of(survey->first_library) != plan_of(survey->gate))
        return error_set(error, "an allocator comes before the gate in LD_PRELOAD");
    if (state.semaphore && state.settings.interval && state.settings.interval != request->interval)
        return error_set(error, "another memtrace is using its gate with another interval");

    /*
     * A new epoch discards the gate's samples. A gate that is awake keeps its epoch, since it
     * serves another memtrace too. So does that of a forked child, even if it looks asleep: when
     * any tracer removes its probes, the kernel also clears those that a child has only inherited.
     */
    struct gate_settings settings = {request->interval, state.settings.epoch, request->seed};
    if ((!state.semaphore && !request->inherits_samples) || !settings.epoch)
        settings.epoch = settings.epoch % UINT16_MAX + 1;
    if (pwrite(memory, &settings, sizeof(settings),
               address + (off_t)offsetof(struct gate_state, settings)) != sizeof(settings))
        return error_set(error, "its gate cannot be written to");
    return true;
}

bool gate_prepare(const struct gate_survey *survey, const struct gate_request *request,
                  struct error *error)
{
    if (survey->bypass)
        return error_set(error, "%s", survey->bypass);
    if (!survey->gate)
        return error_set(error, "it carries no gate");
    return write_settings(survey, request, error);
}

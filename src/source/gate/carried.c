#include "source/gate/carried.h"

#include <fcntl.h>

#include "proc/procfs.h"

static uint64_t state_of(const struct module *gate)
{
    return gate->bias + probe_plan_for(gate->object)->gate_state;
}

/* The descriptor stays with one address space, so an exec cannot put the write elsewhere. */
bool carried_prepare(uint32_t tid, const struct gate_survey *survey, struct gate_wish wish,
                     struct error *error)
{
    if (survey->bypass)
        return error_set(error, "%s", survey->bypass);
    if (!survey->carried || !survey->allocator_libraries)
        return error_set(error, "it carries no gate");

    AUTO_CLOSE int memory = proc_open(tid, "mem", O_RDWR);
    struct gate_state state;

    if (!settings_read(memory, state_of(survey->carried), &state))
        return error_set(error, "its gate cannot be read");
    if (state.magic != GATE_MAGIC)
        return error_set(error, "its gate is of another version of memtrace");
    if (!state.in_use && survey->allocator_libraries > 1 && !survey->is_carried_first)
        return error_set(error, "an allocator comes before the gate in LD_PRELOAD");
    if (state.semaphore && state.settings.interval && state.settings.interval != wish.interval)
        return error_set(error, "another memtrace is using its gate with another interval");

    /*
     * A gate that is awake keeps its samples, since it serves another memtrace too. So does that of
     * a forked child, even if it looks asleep: when any tracer removes its probes, the kernel also
     * clears those that a child has only inherited.
     */
    wish.keeps_samples |= state.semaphore != 0;
    return settings_write(memory, state_of(survey->carried), wish) ||
           error_set(error, "its gate cannot be written to");
}

bool carried_set_interval(uint32_t tid, const struct gate_survey *survey, uint64_t interval,
                          uint64_t seed)
{
    AUTO_CLOSE int memory = proc_open(tid, "mem", O_RDWR);
    struct gate_state state;

    return survey->carried && settings_read(memory, state_of(survey->carried), &state) &&
           state.magic == GATE_MAGIC &&
           settings_write(memory, state_of(survey->carried),
                          (struct gate_wish){interval, seed, true});
}

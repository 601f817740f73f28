#include "capture/python.h"

#include "source/gate/python_hooks.h"
#include "stack/python_codes.h"

static const struct splice *splice_of(const struct process *process)
{
    const struct splice *splice =
        process->gating.state == GATING_ON ? process->gating.splice : process->sampling.splice;

    return splice && splice_gate(splice) ? splice : NULL;
}

static struct hook_request request_for(const struct process *process, const struct splice *splice)
{
    return (struct hook_request){process->pid,
                                 splice_memory(splice),
                                 splice_gate(splice),
                                 &process->python.runtime,
                                 .is_exact = !process->recording->options.sample_interval,
                                 .walks_stacks = process->gating.recorder != NULL};
}

void python_take_modules(struct process *process)
{
    struct python_runtime found = python_runtime_find(&process->space.code);
    struct python_runtime *known = &process->python.runtime;
    const struct splice *splice = splice_of(process);

    if (found.obstacle) {
        AUTO_FREE char *note = string_format(
            "its stacks have no Python frames: it runs %s, and memtrace reads those of the usual "
            "builds of 3.%d to 3.%d",
            found.obstacle, PYTHON_OLDEST, PYTHON_NEWEST);

        string_list_add_once(&process->facts->notes, note);
    }
    if (found.minor == known->minor && python_layout_is_same(&found.layout, &known->layout))
        return;
    if (splice)
        python_hooks_forget(splice_memory(splice), splice_gate(splice));
    /* The walkers do not describe a code again, so the codes stay while they can be read. */
    if (found.minor && found.minor != process->python.minor_of_codes) {
        python_codes_destroy(process->space.python);
        process->space.python = python_codes_create(process->space.stacks, found.minor);
        process->python.minor_of_codes = found.minor;
    }
    *known = found;
    process->settings.python = found.layout;
    process_apply_settings(process);
}

void python_tend_hooks(struct process *process)
{
    const struct splice *splice = splice_of(process);

    if (!splice || !process->python.runtime.minor)
        return;

    struct hook_request request = request_for(process, splice);
    if (!python_hooks_add(&request, &process->python.journaled_hooks))
        return;
    if (process->python.was_hooked)
        string_list_add_once(&process->facts->notes,
                             "Python has set up its allocator anew, so some of its objects were "
                             "missed");
    process->python.was_hooked = true;
}

static bool is_arena(const struct process *process, const struct event *event)
{
    const struct stack_store *stacks = process->space.stacks;
    struct raw_stack stack = stack_store_get(stacks, event->stack);

    return event->size == process->python.runtime.arena_bytes && !event->is_shared &&
           !event->is_for_children && !event->needs_no_pointer && stack.depth &&
           stack_store_python_role(stacks, stack.frames[0]) != PYTHON_ELSEWHERE;
}

/* Returns why its objects are not seen, or NULL. A process that has gone cannot be asked. */
static const char *find_blindness(const struct process *process)
{
    const struct splice *splice = splice_of(process);

    if (!splice)
        return "it has no gate";
    if (process->python.has_objects)
        return NULL;

    struct hook_request request = request_for(process, splice);
    enum hooked_state state = python_hooks_check(&request);
    if (state == HOOKED)
        return NULL;
    return state == HOOKED_HIDDEN ? "tracemalloc, -X dev or another tool has hooked its allocator"
           : process->python.was_hooked ? NULL
                                        : "its allocator could not be hooked";
}

/* An arena is no part of malloc's memory either, since a scan must find the pointers in it. */
void python_judge_mapping(struct process *process, struct event *event)
{
    if (!process->python.runtime.minor || !is_arena(process, event))
        return;

    const char *cause = find_blindness(process);
    if (cause) {
        AUTO_FREE char *note =
            string_format("Python's small objects are not seen, since %s; each of their arenas is "
                          "charged to the line that opened it, which may be a harmless one",
                          cause);

        string_list_add_once(&process->facts->notes, note);
    } else {
        event->kind = EVENT_UNMAPPED;
        event->is_replaced = true;
    }
}

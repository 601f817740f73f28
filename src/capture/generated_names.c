#include "capture/generated_names.h"

void generated_names_begin(struct process *process, struct process *parent)
{
    bool inherits = parent && parent->state == PROCESS_TRACED;

    if (process->state == PROCESS_TRACED)
        generated_code_begin(&process->space.generated, inherits ? &parent->space.generated : NULL,
                             process->pid, process->facts->files, process_is_supervised(process));
}

/* A map can come at any time, so the note is replaced whenever what it rests on has changed. */
static void update_note(struct process *process)
{
    const struct generated_code *code = &process->space.generated;
    bool has_nameless = code->nameless_places > 0;
    unsigned basis = process->runtime.runtime << 8 | code->map.state << 2 |
                     code->map.has_long_lines << 1 | has_nameless;

    if (basis == process->noted_names)
        return;
    process->noted_names = basis;

    AUTO_FREE char *advice = runtime_advice_on_map(process->runtime, &code->map, has_nameless);
    process_replace_note(process->facts, RUNTIME_ADVICE_SUBJECT, advice);
}

void generated_names_begin_turn(const struct roster *roster)
{
    struct process *process;

    for (size_t cursor = 0; (process = roster_next(roster, &cursor));) {
        if (process->state == PROCESS_TRACED)
            address_space_review_generated(&process->space);
    }
}

bool generated_names_end_turn(const struct roster *roster)
{
    struct process *process;
    bool has_doubts = false;

    for (size_t cursor = 0; (process = roster_next(roster, &cursor));) {
        if (process->state != PROCESS_TRACED)
            continue;
        generated_code_end_turn(&process->space.generated);
        update_note(process);
        has_doubts |= process->space.generated.doubtful_places > 0;
    }
    return has_doubts;
}

void generated_names_conclude(struct process *process)
{
    if (process->state != PROCESS_TRACED)
        return;
    address_space_review_generated(&process->space);
    update_note(process);
}

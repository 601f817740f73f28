#include "capture/offspring.h"

#include "base/units.h"
#include "proc/family.h"

/* Returns why none of the process's descendants is taken, or NULL. */
static const char *find_objection(const struct process *process)
{
    enum offspring_choice choice = process->recording->options.offspring;

    if (choice == OFFSPRING_COUNTED)
        return "because of --no-follow";
    if (choice == OFFSPRING_TAKEN &&
        (process->pid == 1 || strcmp(process->facts->comm, "systemd") == 0))
        return "since it may manage the whole system; add --follow to take them";
    return NULL;
}

void offspring_attach(struct admission *admission, uint32_t pid)
{
    struct lifecycle *lifecycle = admission->lifecycle;
    struct source *source = lifecycle->recording->source;
    const struct process *parent = roster_find(lifecycle->roster, pid);

    if (!parent || !parent->facts || lifecycle->recording->options.offspring == OFFSPRING_IGNORED)
        return;

    /* The facts outlast the process, which may end in any drain. */
    struct process_facts *facts = parent->facts;
    const char *objection = find_objection(parent);
    number_list descendants = proc_list_descendants(pid);
    size_t left_out = 0;

    source->operations->tidy(source, false);
    VECTOR_FOR_EACH(child, &descendants) {
        /* This keeps the ring empty, and brings in the children that were seen being forked. */
        lifecycle_drain(lifecycle, true);
        if (roster_find(lifecycle->roster, *child) || !proc_find_thread(*child, 0) ||
            proc_borrows_memory(*child))
            continue;
        if (objection || roster_count(lifecycle->roster) >= OFFSPRING_LIMIT)
            left_out++;
        else
            admission_take(admission, *child);
    }
    if (left_out)
        vector_push(&facts->notes,
                    string_format("%s that it already had %s left out, %s",
                                  format_counted(left_out, "child process").text,
                                  left_out == 1 ? "was" : "were",
                                  objection ?: "past the limit of 512; name them with -p"));
    vector_free(&descendants);
}

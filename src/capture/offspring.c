#include "capture/offspring.h"

#include "base/clock.h"
#include "base/units.h"
#include "proc/family.h"

/* Returns why none of the process's descendants is taken, or NULL. */
static const char *find_objection(const struct process *process)
{
    enum offspring_choice choice = process->recording->options.offspring;
    AUTO_FREE char *comm = proc_read_comm(process->pid);

    if (choice == OFFSPRING_COUNTED)
        return "because of --no-follow";
    if (choice == OFFSPRING_TAKEN && (process->pid == 1 || (comm && strcmp(comm, "systemd") == 0)))
        return "since it may manage the whole system; add --follow to take them";
    return NULL;
}

/* A process that --only or --skip has left out has no notes. */
static void note_left_out(const struct process *parent, size_t count, const char *reason)
{
    AUTO_FREE char *note = string_format("%s that it already had %s left out, %s",
                                         format_counted(count, "child process").text,
                                         count == 1 ? "was" : "were", reason);

    if (count && parent->facts)
        string_list_add_once(&parent->facts->notes, note);
    else if (count)
        recording_notice(parent->recording, string_format("pid %u: %s", parent->pid, note));
}

static bool is_traceable(const struct roster *roster, uint32_t pid)
{
    return !roster_find(roster, pid) && proc_find_thread(pid, 0) && !proc_borrows_memory(pid);
}

void offspring_list(struct offspring *offspring, uint32_t pid)
{
    const struct lifecycle *lifecycle = offspring->admission->lifecycle;
    const struct process *parent = roster_find(lifecycle->roster, pid);

    if (!parent || !(parent->facts || parent->is_skipped) ||
        lifecycle->recording->options.offspring == OFFSPRING_IGNORED)
        return;

    const char *objection = find_objection(parent);
    number_list descendants = proc_list_descendants(pid);
    size_t left_out = 0;
    size_t in_own_job = 0;

    VECTOR_FOR_EACH(child, &descendants) {
        if (!is_traceable(lifecycle->roster, *child))
            continue;
        if (objection || offspring->waiting.count >= OFFSPRING_LIMIT)
            left_out++;
        else if (proc_is_in_own_job(*child, pid))
            in_own_job++;
        else
            vector_push(&offspring->waiting,
                        (struct descendant){*child, proc_read_figure(*child, PROC_START_TIME)});
    }
    note_left_out(parent, left_out, objection ?: "past the limit of 512; name them with -p");
    note_left_out(parent, in_own_job,
                  "as part of memtrace's own job; name any that you want with -p");
    vector_free(&descendants);
}

bool offspring_step(struct offspring *offspring)
{
    struct lifecycle *lifecycle = offspring->admission->lifecycle;
    struct source *source = lifecycle->recording->source;

    if (offspring->taken == offspring->waiting.count)
        return false;
    /* This brings in the children that the source has seen being forked. */
    if (!offspring->taken) {
        source->operations->tidy(source, false);
        lifecycle_drain(lifecycle, true);
    }
    for (uint64_t end_ns = clock_now_ns() + ATTACH_SLICE_MS * MILLISECOND_NS;
         offspring->taken < offspring->waiting.count && clock_now_ns() < end_ns;) {
        const struct descendant *next = &offspring->waiting.items[offspring->taken++];

        if (proc_read_figure(next->pid, PROC_START_TIME) == next->start_time)
            admission_take(offspring->admission, next->pid);
    }
    return offspring->taken < offspring->waiting.count;
}

void offspring_free(struct offspring *offspring)
{
    vector_free(&offspring->waiting);
}

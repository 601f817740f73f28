#include "capture/roster.h"

#include "base/units.h"
#include "proc/cgroup.h"
#include "proc/maps.h"

enum {
    MAX_LISTED_PROCESSES = 1 << 16,
    MAX_SKIPPED = 1024,
};

struct roster_entry {
    uint64_t pid;
    struct process *process;
};

struct process *roster_find(const struct roster *roster, uint32_t pid)
{
    const struct roster_entry *entry = pid ? word_map_find(&roster->watched, pid) : NULL;

    return entry ? entry->process : NULL;
}

struct process *roster_find_by_thread(const struct roster *roster, uint32_t tid)
{
    struct process *process = roster_find(roster, tid);
    struct proc_status status;

    return process || !proc_read_status(tid, &status) ? process : roster_find(roster, status.tgid);
}

struct process *roster_find_traced(const struct roster *roster, const struct process_facts *facts)
{
    struct process *process = roster_find(roster, facts->pid);

    return process && process->facts == facts && process->state == PROCESS_TRACED ? process : NULL;
}

struct process *roster_next(const struct roster *roster, size_t *cursor)
{
    const struct roster_entry *entry = word_map_next(&roster->watched, cursor);

    return entry ? entry->process : NULL;
}

number_list roster_list_pids(const struct roster *roster)
{
    number_list pids = {0};

    WORD_MAP_FOR_EACH(entry, &roster->watched)
        vector_push(&pids, entry->process->pid);
    return pids;
}

size_t roster_count(const struct roster *roster)
{
    return word_map_count(&roster->watched);
}

struct process *roster_add(struct roster *roster, uint32_t pid, uint32_t parent_pid)
{
    struct process *process = memory_zeroed(1, sizeof(*process));

    process->recording = roster->recording;
    process->pid = process->anchor = pid;
    process->parent_pid = parent_pid;
    word_map_obtain(&roster->watched, pid)->process = process;
    return process;
}

/* `parent` may be NULL. */
static struct process_facts *gather_facts(struct roster *roster, const struct process *process,
                                          const struct process_origin *origin,
                                          const struct process_facts *parent)
{
    const struct recording *recording = roster->recording;
    struct process_facts *facts = memory_zeroed(1, sizeof(*facts));

    facts->pid = process->pid;
    facts->parent_pid = process->parent_pid;
    facts->comm = origin->comm ? string_copy(origin->comm) : proc_read_comm(process->pid) ?: string_copy("?");
    facts->executable =
        parent ? string_copy(parent->executable) : proc_read_executable(process->anchor);
    facts->command =
        parent ? string_list_copy(&parent->command) : proc_read_command(process->anchor);
    facts->from_start = process_is_supervised(process);
    facts->scan_asked = recording->options.scans;
    facts->start_ns = recording_relative_ns(recording, origin->time_ns);
    facts->files = file_views_obtain(&roster->views, process->anchor)
                       ?: file_view_share(parent ? parent->files : NULL);
    if (facts->files) {
        facts->has_user = true;
        facts->uid = facts->files->uid;
        facts->gid = facts->files->gid;
    }

    /* A launched command is in memtrace's own cgroup, which says nothing about it. */
    AUTO_FREE char *cgroups =
        recording->options.launches ? NULL : proc_read(process->anchor, "cgroup", NULL);
    if (cgroups)
        cgroup_describe(cgroups, facts);
    return facts;
}

/* The leader of a process that has been running may have exited before its other threads. */
static void choose_anchor(struct process *process)
{
    struct source *source = process->recording->source;

    process->anchor = proc_find_thread(process->pid, 0) ?: process->pid;
    source->operations->watch_anchor(source, process->pid, process->anchor);
}

bool roster_list(struct roster *roster, struct process *process,
                 const struct process_origin *origin, struct error *error)
{
    const struct capture_sink *sink = &roster->recording->sink;
    struct process *parent =
        origin->parent && origin->parent->state != PROCESS_WATCHED ? origin->parent : NULL;

    if (roster->facts.count >= MAX_LISTED_PROCESSES) {
        roster->unlisted_processes++;
        return error_set(error, "too many processes");
    }
    if (!process_is_supervised(process))
        choose_anchor(process);
    process->facts = gather_facts(roster, process, origin, parent ? parent->facts : NULL);
    vector_push(&roster->facts, process->facts);
    process->receiver =
        sink->add_process(sink->context, process->facts, parent ? parent->receiver : NULL);
    process->state = PROCESS_LISTED;
    if (parent) {
        process_inherit_sampling(process, parent);
        scan_state_inherit(&process->scan, process->facts, &parent->scan, origin->parent_tid);
        process_send(process, (struct event){.kind = EVENT_FORKED,
                                             .tid = process->pid,
                                             .address = origin->parent_tid});
    }
    if (!process_is_supervised(process))
        process_send(process, (struct event){.kind = EVENT_UNSEEN});
    return true;
}

void roster_remove(struct roster *roster, struct process *process)
{
    word_map_remove(&roster->watched, word_map_find(&roster->watched, process->pid));
    free(process);
}

void roster_forget(struct roster *roster, const struct process_facts *facts)
{
    VECTOR_FOR_EACH(each, &roster->facts) {
        if (*each == facts) {
            process_facts_free(*each);
            free(*each);
            vector_remove(&roster->facts, each);
            return;
        }
    }
}

void roster_skip(struct roster *roster, uint32_t pid, const char *reason)
{
    char *comm = proc_read_comm(pid);

    if (comm && roster->skipped.count < MAX_SKIPPED) {
        vector_push(&roster->skipped, (struct skipped_process){pid, comm, string_copy(reason)});
        return;
    }
    roster->unlisted_skips += comm != NULL;
    free(comm);
}

void roster_describe_limits(const struct roster *roster, string_list *notes)
{
    if (roster->unlisted_processes)
        vector_push(notes,
                    string_format("reached the limit of %s processes; %s more were not traced",
                                  format_count(MAX_LISTED_PROCESSES).text,
                                  format_count(roster->unlisted_processes).text));
    if (roster->unlisted_skips)
        vector_push(notes, string_format("the list of skipped processes is full, and leaves out %s",
                                         format_count(roster->unlisted_skips).text));
}

void roster_free(struct roster *roster)
{
    WORD_MAP_FOR_EACH(entry, &roster->watched)
        free(entry->process);
    word_map_free(&roster->watched);
    VECTOR_FOR_EACH(facts, &roster->facts) {
        process_facts_free(*facts);
        free(*facts);
    }
    vector_free(&roster->facts);
    file_views_free(&roster->views);
    skipped_list_free(&roster->skipped);
    string_list_free(&roster->unchosen);
}

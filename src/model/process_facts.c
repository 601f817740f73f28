#include "model/process_facts.h"

#include "base/text.h"

#define SCAN_FAILURE_PREFIX "not scanned: "

struct process_facts process_facts_copy(const struct process_facts *facts)
{
    struct process_facts copy = *facts;

    copy.comm = string_copy(facts->comm);
    copy.executable = string_copy(facts->executable);
    copy.own_suppressions = string_copy(facts->own_suppressions);
    copy.cgroup = string_copy(facts->cgroup);
    copy.unit = string_copy(facts->unit);
    copy.container = string_copy(facts->container);
    copy.unread = string_copy(facts->unread);
    copy.command = string_list_copy(&facts->command);
    copy.allocators = string_list_copy(&facts->allocators);
    copy.notes = string_list_copy(&facts->notes);
    copy.files = file_view_share(facts->files);
    return copy;
}

void process_facts_free(struct process_facts *facts)
{
    free(facts->comm);
    free(facts->executable);
    free(facts->own_suppressions);
    free(facts->cgroup);
    free(facts->unit);
    free(facts->container);
    free(facts->unread);
    string_list_free(&facts->command);
    string_list_free(&facts->allocators);
    string_list_free(&facts->notes);
    file_view_drop(facts->files);
}

const char *process_scan_failure(const struct process_facts *facts)
{
    VECTOR_FOR_EACH(note, &facts->notes) {
        if (text_starts_with(*note, SCAN_FAILURE_PREFIX))
            return *note + strlen(SCAN_FAILURE_PREFIX);
    }
    return NULL;
}

static bool has_subject(const char *note, const void *subject)
{
    return text_starts_with(note, subject);
}

void process_replace_note(struct process_facts *facts, const char *subject, const char *rest)
{
    string_list_remove_if(&facts->notes, has_subject, subject);
    if (rest)
        vector_push(&facts->notes, string_format("%s%s", subject, rest));
}

void process_note_scan(struct process_facts *facts, const char *reason)
{
    process_replace_note(facts, SCAN_FAILURE_PREFIX, reason);
}

void skipped_list_append(skipped_list *list, const skipped_list *more)
{
    VECTOR_FOR_EACH(each, more)
        vector_push(list, (struct skipped_process){each->pid, string_copy(each->comm),
                                                   string_copy(each->reason)});
}

void skipped_list_free(skipped_list *list)
{
    VECTOR_FOR_EACH(each, list) {
        free(each->comm);
        free(each->reason);
    }
    vector_free(list);
}

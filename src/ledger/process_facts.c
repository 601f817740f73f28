#include "ledger/process_facts.h"

struct process_facts process_facts_copy(const struct process_facts *facts)
{
    struct process_facts copy = *facts;

    copy.comm = string_copy(facts->comm);
    copy.cgroup = string_copy(facts->cgroup);
    copy.unit = string_copy(facts->unit);
    copy.container = string_copy(facts->container);
    copy.command = string_list_copy(&facts->command);
    copy.allocators = string_list_copy(&facts->allocators);
    copy.notes = string_list_copy(&facts->notes);
    copy.files = file_view_share(facts->files);
    return copy;
}

void process_facts_free(struct process_facts *facts)
{
    free(facts->comm);
    free(facts->cgroup);
    free(facts->unit);
    free(facts->container);
    string_list_free(&facts->command);
    string_list_free(&facts->allocators);
    string_list_free(&facts->notes);
    file_view_drop(facts->files);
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

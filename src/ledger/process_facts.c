#include "ledger/process_facts.h"

struct process_facts process_facts_copy(const struct process_facts *facts)
{
    struct process_facts copy = *facts;

    copy.comm = string_copy(facts->comm);
    copy.command = string_list_copy(&facts->command);
    copy.allocators = string_list_copy(&facts->allocators);
    copy.notes = string_list_copy(&facts->notes);
    return copy;
}

void process_facts_free(struct process_facts *facts)
{
    free(facts->comm);
    string_list_free(&facts->command);
    string_list_free(&facts->allocators);
    string_list_free(&facts->notes);
}

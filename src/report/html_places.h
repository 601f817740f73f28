/* The lines of source of a process, and the sites that lead to each, for the page. */
#pragma once

#include "report/html_stacks.h"

/* The data of a report while it is being written. The caller sets the first two members. */
struct html_report {
    struct json_writer *json;
    struct page page;

    struct html_stacks stacks;
    size_t places;       /* that have been written */
    string_list holders; /* "held by the global cache", and the like */
    struct interner holder_keys;
};

void html_put_places(struct html_report *html, const struct profile_process *process);

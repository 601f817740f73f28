/* One ranked list of the text report, with the evidence under each entry. */
#pragma once

#include "report/text_page.h"

struct list {
    const struct profile_process *process;
    enum storage storage;
    enum sort_key key;
    size_t fitting; /* entries that fit the first screen */
    bool detailed;
    const char *title; /* printed with the total, unless the list is empty; may be NULL */
};

/* Returns whether it had entries. */
bool text_list(struct page *page, const struct list *list);

/* Continues an entry's first line with the C++ class of the site's blocks, if a scan has found one.
 */
void text_list_type(struct page *page, const struct profile_site *site);
/* The lines below that one. */
void text_list_details(struct page *page, const struct list *list, const struct site_group *group);

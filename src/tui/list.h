/* The main view: the header, the processes and the sites. */
#pragma once

#include "tui/canvas.h"

struct list {
    struct row_order order;
    char filter[64];
    bool is_typing; /* keys go into the filter */
    row_list rows;
    uint64_t selected_id; /* 0 while the selection rests on the first line */
    size_t selected;
    size_t first_row;
};

/* Sorts and filters the rows anew, and finds the selected one among them. */
void list_arrange(struct list *list, const struct activity *activity);
void list_draw(struct list *list, struct canvas *canvas);
/* NULL if the list is empty. */
const struct activity_row *list_selection(const struct list *list);

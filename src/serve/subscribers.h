/*
 * The clients whose answer does not end: those of /events, and the open pages, which wait at
 * /page-end for the run's last figures. One that has not read its last update gets none until it
 * has.
 */
#pragma once

#include <microhttpd.h>

#include "serve/pages.h"

/* It starts zeroed. A subscriber leaves the list by itself when its connection is closed. */
struct subscribers {
    VECTOR(struct subscriber *) list;
    bool is_closing; /* The next update is the last, and ends each stream. */
};

bool subscribers_are_full(const struct subscribers *subscribers);
/*
 * Returns the response that carries the new client's stream, which begins with `profile`. That is
 * NULL for a page.
 */
struct MHD_Response *subscribers_add(struct subscribers *subscribers,
                                     struct MHD_Connection *connection,
                                     const struct profile *profile);

/* Takes a profile only if a stream needs one. */
void subscribers_update(struct subscribers *subscribers, struct pages *pages);
bool subscribers_have_pages(const struct subscribers *subscribers);
/* Sends each page an event with this JSON, which may have several lines. */
void subscribers_tell_pages(struct subscribers *subscribers, const char *event, const char *json);
/* Closes each connection once it has been sent all that it is owed. */
void subscribers_dismiss(struct subscribers *subscribers);
/* The bytes that they are owed, and one more for each that is not yet waiting for news. */
size_t subscribers_backlog(const struct subscribers *subscribers, bool only_pages);

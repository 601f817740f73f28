/*
 * The latest profile, and the documents that have been made of it. All clients share them until the
 * profile is stale, so many clients cost no more than one.
 */
#pragma once

#include <microhttpd.h>

#include "report/text_report.h"
#include "serve/serve.h"

enum {
    PAGE_COUNT = 5
};

/* The caller sets `source` and `text`, and zeroes the rest. */
struct pages {
    struct server_source source;
    struct text_options text;

    struct profile *profile; /* NULL while no client needs one */
    uint64_t stale_ns;       /* from when on a new profile is due */
    struct MHD_Response *responses[PAGE_COUNT];
};

/* Takes a new profile if the last one is stale. It is valid until the next call on `pages`. */
const struct profile *pages_profile(struct pages *pages);

/* Gives the number of the page at this path, if there is one. */
bool pages_find(const char *path, size_t *page);
/* The response stays `pages`' own. It is NULL if memory is too short to make it. */
struct MHD_Response *pages_response(struct pages *pages, size_t page);

/* Frees the profile and the documents. The next client gets new ones. */
void pages_drop(struct pages *pages);

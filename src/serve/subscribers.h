/* The clients of /events. One that has not read its last update gets none until it has. */
#pragma once

#include <microhttpd.h>

#include "profile/profile.h"

/* It starts zeroed. A subscriber leaves the list by itself when its connection is closed. */
struct subscribers {
    VECTOR(struct subscriber *) list;
    bool is_closing; /* The next update is the last, and ends each stream. */
};

bool subscribers_are_full(const struct subscribers *subscribers);
/* Returns the response that carries the new client's stream, which begins with `profile`. */
struct MHD_Response *subscribers_add(struct subscribers *subscribers,
                                     struct MHD_Connection *connection,
                                     const struct profile *profile);
void subscribers_update(struct subscribers *subscribers, const struct profile *profile);

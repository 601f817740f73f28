/*
 * What the daemon makes of one process's profile: a dump, and lines in the log that name the sites,
 * tell of growth at no site, and give advice.
 */
#pragma once

#include "daemon/options.h"

/* The line that grows fastest. */
struct suspect {
    char *site; /* NULL if none is known to grow */
    uint64_t bytes_per_second;
};

/*
 * Returns false, and says nothing, if `profile` is NULL or has no process. Otherwise the caller
 * frees the suspect's site. `suspect` may be NULL.
 */
bool conclusion_publish(const struct daemon_options *options, const struct profile *profile,
                        struct suspect *suspect);
/* The lines alone, for a profile that has a process. */
void conclusion_say(const struct daemon_options *options, const struct profile *profile,
                    struct suspect *suspect);

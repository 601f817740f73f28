/* Writes a site, for a dump or a stream. */
#pragma once

#include "base/json_writer.h"
#include "profile/profile.h"

/* The caller has opened the object. */
void dump_put_site_members(struct json_writer *json, const struct profile_process *process,
                           const struct profile_site *site);

/* memtrace top --connect ADDR: the live view of another memtrace's stream. */
#pragma once

#include "run/run_options.h"
#include "serve/server.h"

/* Of the options, only those of the view and the duration count. */
bool connect_and_watch(const struct run_options *options, const struct address *address,
                       struct error *error);

/* Merges the workers of a server, which run the same code, so that each line is listed once. */
#pragma once

#include "analysis/coverage.h"
#include "analysis/folding.h"

/*
 * Takes the processes that work beside the first of `order` out of it, and returns them with that
 * one. They have its name and its parent, and were not traced from their start. Unless it
 * `may_merge`, it takes only the first.
 */
process_order workers_take(process_order *order, bool may_merge);

/*
 * One process with the sites of all, and the first one's facts. It is for lists of sites only. Each
 * line keeps the verdict that it has in its own process. Free it with profile_process_free and
 * the arena.
 */
struct profile_process workers_merge(struct folding *folding, const struct profile *profile,
                                     const process_order *workers, struct arena *arena);

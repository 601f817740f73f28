/* What the live view says of resident memory: its split, growth at no site, and advice. */
#pragma once

#include "analysis/activity.h"
#include "report/text_page.h"

/* As `room`, for output that scrolls. Its sentences are not wrapped either. */
#define RESIDENT_UNLIMITED SIZE_MAX

/*
 * The process with the id `chosen`. Without one, it is the one with the most growth at no site, or
 * else the one with the most resident memory. NULL if there is no process.
 */
const struct profile_process *activity_resident_subject(const struct activity *activity,
                                                        uint64_t chosen);

/*
 * Prints whole lines about that process, and leaves out what does not fit into `room` lines. Growth
 * at no site always gets a line.
 */
void activity_print_resident(struct page *page, const struct activity *activity, uint64_t chosen,
                             size_t room);

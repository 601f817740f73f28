/*
 * Closes links in the background. Each close waits for an RCU grace period, tens of milliseconds,
 * and closes that wait together share one.
 */
#pragma once

#include "source/uprobes/links.h"

struct link_closer;

struct link_closer *link_closer_create(void);
/* Takes the links, and leaves the list empty. */
void link_closer_add(struct link_closer *closer, link_list *links);
/* Returns once every link is closed. */
void link_closer_wait(struct link_closer *closer);
void link_closer_destroy(struct link_closer *closer);

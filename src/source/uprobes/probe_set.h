/*
 * One object's probes, for any number of processes. At each hit the kernel calls every link on that
 * instruction, whichever process it is for. A set is one such link with a list of processes, and
 * still puts breakpoints only into those.
 */
#pragma once

#include "source/uprobes/links.h"

struct probe_set;

/* `number` takes the ticket's place in its cookies. If this fails, the set can only be retired. */
struct probe_set *probe_set_create(struct programs *programs, int tracefs, struct object *object,
                                   uint32_t number);

/* The thread's process has the breakpoints until the links that this adds are closed. */
bool probe_set_admit(const struct probe_set *set, uint32_t tid, link_list *links,
                     struct error *error);

/* Takes it down in the background, once its members' links have closed. That takes seconds. */
void probe_set_retire(struct probe_set *set);

/* Frees a retired set and returns true, unless it is not down yet and `wait` is false. */
bool probe_set_reap(struct probe_set *set, bool wait);

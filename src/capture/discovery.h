/*
 * Finds the processes that a selection means, now and later. It looks at /proc on a timer:
 * attaching holds up every fork on the machine, so a process must have lived for one turn to be
 * worth it.
 */
#pragma once

#include "capture/roster.h"

enum {
    DISCOVERY_TURN_MS = 50
};

/* It starts zeroed. */
struct discovery {
    WORD_MAP(struct sighting) sightings;
    uint64_t next_turn_ns;
    uint64_t round_ns; /* when every process's name was last read */
    uint32_t last_pid; /* that the kernel had given out at the latest turn */
    bool has_young;    /* some process is new, and may yet change its name */
};

/* If a turn is due, adds the selected processes that are new and are not in the roster. */
void discovery_look(struct discovery *discovery, const struct roster *roster, number_list *found);
/* The process is judged again, as if it were new. */
void discovery_note_exec(struct discovery *discovery, uint32_t pid);
void discovery_free(struct discovery *discovery);

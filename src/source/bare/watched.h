/* The processes whose forks, execs and exits are reported, and the reports that are yet to be made.
 */
#pragma once

#include "base/word_map.h"
#include "control/supervisor.h"
#include "source/host.h"

enum life_change {
    LIFE_FORKED,
    LIFE_EXECED,
    LIFE_EXITED,
};

struct life_report {
    enum life_change change;
    struct lifecycle_event event; /* without its name */
    char *comm;
};

/* The caller sets `follows`, and zeroes the rest. */
struct watched {
    bool follows;
    WORD_MAP(struct watched_process) processes;
    word_set early_children; /* that were reported before their parents had stopped for them */
    VECTOR(struct life_report) reports; /* the oldest first */
};

bool watched_add(struct watched *watched, uint32_t pid);
void watched_remove(struct watched *watched, uint32_t pid);
bool watched_has(const struct watched *watched, uint32_t pid);
void watched_note_stop(struct watched *watched, const struct tracee_stop *stop);
/* For the processes that memtrace does not ptrace. */
void watched_poll(struct watched *watched);
void watched_free(struct watched *watched);

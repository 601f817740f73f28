/*
 * The bytes of code that any memtrace has changed in a process. Each is noted inside the process
 * before it is changed, so another memtrace can undo it, also in a forked child.
 */
#pragma once

#include "proc/procfs.h"

struct code_change {
    uint64_t address;
    uint8_t original;
    uint8_t byte;
    bool is_present; /* else a breakpoint covers it, and a debugger may put it back */
};

typedef VECTOR(struct code_change) code_changes;

/*
 * What the journals of all its gates have. An entry counts only while that byte is in a private
 * mapping of code whose file has another.
 */
code_changes journal_read(uint32_t tid, int memory, const struct proc_maps *maps);
/* These two are for the gate that starts at `gate`. */
uint64_t journal_read_selection(int memory, uint64_t gate);
bool journal_write(int memory, uint64_t gate, uint64_t selection, const code_changes *changes);

const struct code_change *code_changes_find(const code_changes *changes, uint64_t address);
/* Each writes its byte only if the other is there. The first returns whether it is there now. */
bool code_change_make(int memory, struct code_change change);
void code_change_undo(int memory, struct code_change change);

/*
 * The bytes of code that any memtrace has changed in a process. Each is noted inside the process
 * before it is changed, so another memtrace can undo it, also in a forked child.
 */
#pragma once

#include "proc/maps.h"

struct code_change {
    uint64_t address;
    uint64_t original; /* the first byte is in the lowest bits */
    uint64_t bytes;
    uint8_t width;   /* above 1, no thread may be running while it is made or undone */
    bool is_present; /* else a breakpoint covers it, and a debugger may put it back */
    bool is_pointer; /* it is no code, but a variable of the program's that leads to the gate */
};

typedef VECTOR(struct code_change) code_changes;

/*
 * What the journals of all its gates have. An entry counts only while that byte is in a private
 * mapping of code whose file has another, or that pointer has its new value.
 */
code_changes journal_read(uint32_t tid, int memory, const struct proc_maps *maps);
/* The words of a journal that these changes take. */
size_t journal_count_words(const code_changes *changes);
/* These three are for the gate that starts at `gate`. */
uint64_t journal_read_selection(int memory, uint64_t gate);
bool journal_write(int memory, uint64_t gate, uint64_t selection, const code_changes *changes);
/* Keeps its other entries. */
bool journal_add(int memory, uint64_t gate, const code_changes *changes);

const struct code_change *code_changes_find(const code_changes *changes, uint64_t address);
/*
 * These write the changes in order, or undo them in reverse, each only if the other bytes are
 * there. If the threads cannot be kept still for a wide change, nothing is made, and undoing leaves
 * that one in place.
 */
bool code_changes_make(uint32_t pid, int memory, const code_changes *changes);
void code_changes_undo(uint32_t pid, int memory, const code_changes *changes);

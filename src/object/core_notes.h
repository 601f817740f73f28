/* The notes of a core file: who the process was, its threads, and the files that it had mapped. */
#pragma once

#include <sys/types.h>

#include "arch/threads.h"
#include "base/interner.h"

struct core_thread {
    uint32_t tid;
    struct general_registers general;
    VECTOR(uint64_t) vector_words;
};

/* Its addresses are whole pages. */
struct core_mapped_file {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint32_t path; /* an id in `paths` */
};

/* A zeroed one is empty, and what the core does not say stays zero. */
struct core_notes {
    uint32_t pid;
    uint32_t parent_pid;
    uid_t uid;
    gid_t gid;
    char comm[17];
    char arguments[81];       /* the start of the command line, with spaces between its words */
    uint64_t program_headers; /* their address */
    uint64_t loader;          /* its address, or 0 for a static program */
    uint64_t page_bytes;
    uint64_t vdso;          /* its address */
    uint64_t stack_address; /* of the random bytes near the top of the first thread's stack */
    VECTOR(struct core_thread) threads;
    VECTOR(struct core_mapped_file) files; /* in order and apart */
    struct interner paths;                 /* strings, as the kernel shows them */
};

/* Adds the notes of one segment, given as libelf's Elf_Data. False if they are damaged. */
bool core_notes_read(struct core_notes *notes, void *segment);
/* That of the process's machine. It is the smallest if the core names none that is possible. */
uint64_t core_notes_page_bytes(const struct core_notes *notes);
void core_notes_free(struct core_notes *notes);

/* Whether a process or a command can be traced, and if not, why. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "object/object.h"

/* For where there is no BPF. It takes a clause that can follow "since". */
#define TARGET_WITHOUT_GATE                                                                        \
    "it cannot have the gate, since %s; uprobes need no gate, but take root, or CAP_BPF and "      \
    "CAP_PERFMON"

bool target_check_pid(uint32_t pid, struct error *error);
/* The same for a process that is only to be inspected, which may be written in Go alone. */
bool target_check_process(uint32_t pid, struct error *error);

/* The allocators that would be probed, as a list to be freed, or NULL if there is none. */
char *target_describe_allocators(uint32_t pid);

/*
 * Tries memtrace's rules out on the process's glibc. `result` receives a sentence to be freed, or
 * NULL if it has no glibc that can be tried. Returns false if verdicts would be wrong.
 */
bool target_try_libc(uint32_t pid, char **result);

/*
 * Finds out whether its generated code can be walked and named. `results` receives sentences, or
 * none if it is not known to have such code.
 */
bool target_try_names(uint32_t pid, string_list *results);
/* The same for Python's frames and objects. `*result` is left alone if it has no interpreter. */
bool target_try_python(uint32_t pid, char **result);

/*
 * Finds out whether --sample would have a gate, and changes nothing. It stops one thread for a
 * moment. `result` receives a sentence to be freed.
 */
bool target_try_sampling(uint32_t pid, char **result);
/* The same for a gate that records each call. */
bool target_try_recording(uint32_t pid, bool lacks_bpf, char **result);

/* Finds the command as a shell would, and checks it. The caller frees the path. */
char *target_find_command(const char *name, struct error *error);

bool target_check_program(const struct object *program, struct error *error);

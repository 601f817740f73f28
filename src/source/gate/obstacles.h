/* What keeps the gate from being spliced into a process, as far as that shows from outside. */
#pragma once

#include "base/error.h"
#include "proc/procfs.h"
#include "source/gate/survey.h"

/* The errors are clauses that can follow "since". */
bool obstacles_check_process(uint32_t tid, const struct gate_survey *survey, int memory,
                             const struct proc_maps *maps, struct error *error);
bool obstacles_check_module(const struct gate_survey *survey, const struct module *module,
                            const struct proc_maps *maps, struct error *error);
/* Before an errand that adds this many mappings. It returns the errand's foothold, or 0. */
uint64_t obstacles_check_errand(const struct code_map *code, int memory,
                                const struct proc_maps *maps, size_t mappings, struct error *error);

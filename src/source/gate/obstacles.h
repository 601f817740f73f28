/* What keeps the gate from being spliced into a process, as far as that shows from outside. */
#pragma once

#include "base/error.h"
#include "control/errand.h"
#include "proc/maps.h"
#include "source/gate/survey.h"

/* The errors are clauses that can follow "since". */
bool obstacles_check_process(uint32_t tid, int memory, struct error *error);
/* For a gate whose samples reach memtrace through its probe. */
bool obstacles_check_sampling(uint32_t tid, const struct gate_survey *survey,
                              const struct proc_maps *maps, struct error *error);
bool obstacles_check_module(const struct gate_survey *survey, const struct module *module,
                            const struct proc_maps *maps, struct error *error);
bool obstacles_check_file_size(uint32_t tid, uint64_t bytes, struct error *error);
/* Finds the errand a foothold and runs it, if nothing is in its way. It frees the calls. */
bool obstacles_run_errand(const struct code_map *code, const struct proc_maps *maps,
                          struct errand *errand, struct error *error);

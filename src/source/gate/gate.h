/*
 * source/gate/ is the tracer's side of the gate. It finds the gate that a process carries, decides
 * whether that sees every block, and gives it its settings. The gate's reports reach memtrace
 * through a uprobe.
 */
#pragma once

#include "base/error.h"
#include "stack/code_map.h"

struct gate_survey {
    const struct module *gate;          /* NULL if the process carries none */
    const struct module *first_library; /* of the gate and the allocators, in the loader's order */
    size_t allocator_libraries;         /* that a gate would wrap */
    const char *bypass; /* why blocks could be freed without passing a gate, or NULL */
};

/* `order` is the loader's list, or NULL. The survey lasts until the code map changes. */
struct gate_survey gate_survey_take(const struct code_map *code, const library_list *order);

struct gate_request {
    uint32_t tid; /* a running thread of the process */
    uint64_t interval;
    uint64_t seed;
    bool inherits_samples; /* it was forked by a process whose gate this run has woken */
};

/* Readies the gate to be woken by a probe. The error is a clause that can follow "since". */
bool gate_prepare(const struct gate_survey *survey, const struct gate_request *request,
                  struct error *error);

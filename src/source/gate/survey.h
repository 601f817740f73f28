/* What a process's modules say about its allocators, and about a preloaded gate among them. */
#pragma once

#include "object/probe_plan.h"
#include "stack/code_map.h"

struct gate_survey {
    const struct module *carried; /* the preloaded gate, or NULL */
    bool is_carried_first;        /* it comes before the allocators in the loader's list */
    size_t allocator_libraries;   /* that a preloaded gate would wrap */
    const char *bypass;           /* why blocks could be freed without passing that gate, or NULL */
    bool has_other_callers;       /* some blocks would be neither allocated nor freed through it */
    uint64_t
        allocators;    /* 0 if there is none, and else it changes with them or handles_exceptions */
    uint64_t diverted; /* the same for all modules that a splice would change */
    bool has_libc;
    bool has_loader;
    bool needs_break; /* code other than a known allocator may call brk or sbrk */
    bool imports_valloc;
    bool handles_exceptions;
};

/* `order` is the loader's list, or NULL. The survey lasts until the code map changes. */
struct gate_survey gate_survey_take(const struct code_map *code, const library_list *order);
/* Whether the module has heap functions. Of an object's several runs of code, only one does. */
bool gate_survey_is_allocator(const struct module *module);
/* The same for any function that a splice would divert. */
bool gate_survey_is_diverted(const struct module *module);

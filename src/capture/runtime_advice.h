/* What a runtime must be told, so that its generated code can be walked and named. */
#pragma once

#include "model/resident.h"
#include "stack/perf_map.h"

#define RUNTIME_ADVICE_SUBJECT "generated code "

/* What is known of how a process generates code. */
struct runtime_setup {
    enum runtime runtime;
    bool lacks_option; /* which its runtime needs, whether or not there is a map */
    bool interprets_java;
};

/* Looks at the process's arguments and environment. */
struct runtime_setup runtime_setup_read(uint32_t tid, enum runtime runtime);
bool runtime_generates_code(enum runtime runtime);

/* What is missing and how to get it, as a sentence to be freed. NULL if nothing is. */
char *runtime_advice_on_options(struct runtime_setup setup);
/* The same, to follow RUNTIME_ADVICE_SUBJECT. */
char *runtime_advice_on_map(struct runtime_setup setup, const struct perf_map *map,
                            bool has_nameless_frames);

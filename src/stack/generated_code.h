/*
 * The frames in the code that one process has generated, and their names from its perf map.
 *
 * An address can hold one function and later another, and the map tells of that only after the
 * fact. So the work goes in turns. In each, the events so far are marked, the map is read, and then
 * those events are delivered. Where an address has changed hands, the calls of that turn and the
 * next could be either function's. They get a frame that never has a name.
 *
 * A frame for which the map has no line yet gets its name later, if its code is still the same.
 */
#pragma once

#include "stack/perf_map.h"
#include "stack/stack_store.h"

enum {
    GENERATED_SAMPLE_BYTES = 64,
    GENERATED_DOUBTFUL_TURNS = 2,
};

/* A return address that has been seen in a stack. */
struct generated_place {
    uint64_t key; /* the address plus one */
    uint32_t frame;
    uint64_t doubt_end; /* the turn in which it gets a new frame, or 0 */
    bool has_sample;
    uint8_t sample[GENERATED_SAMPLE_BYTES]; /* of the code around it */
};

/* A zeroed one gives frames without names. */
struct generated_code {
    struct perf_map map;
    WORD_MAP(struct generated_place) places;
    uint64_t turn;
    size_t doubtful_places;
    size_t nameless_places; /* apart from the doubtful ones */

    /* These count the map's labels, and start again when it is rewritten. */
    uint32_t rewrites;
    size_t applied_labels;                           /* to the places */
    size_t settled_labels[GENERATED_DOUBTFUL_TURNS]; /* at the end of the latest turns */

    size_t check_cursor;
    uint64_t next_check_ns;
    bool holds_mounts;
    int mounts;
};

/* `parent` is set for a fork. For `is_new`, see perf_map_begin. */
void generated_code_begin(struct generated_code *code, struct generated_code *parent, uint32_t pid,
                          const struct file_view *files, bool is_new);
/* The rule of the frame that is at `pc` now. `tid` is a running thread. */
union unwind_rule generated_code_rule(struct generated_code *code, struct stack_store *stacks,
                                      uint32_t tid, uint64_t pc);
/* Reads the map. Returns the addresses whose frames no longer hold; the caller frees the list. */
address_list generated_code_review(struct generated_code *code, struct stack_store *stacks,
                                   uint32_t tid);
/* All events that were marked before the latest review have been delivered. */
void generated_code_end_turn(struct generated_code *code);
void generated_code_free(struct generated_code *code);

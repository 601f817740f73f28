/*
 * Follows the stack that each lane remembers, and gives a record's stack its id. A hash of the
 * return addresses is kept up with them, so a stack that has been met before takes one look-up.
 */
#pragma once

#include "source/buffer/merge.h"
#include "source/buffer/rule_copy.h"
#include "stack/python_stack.h"

struct remembered_frame {
    uint64_t pc;
    uint64_t hash; /* of this and all frames further out */
    uint32_t id;
};

struct remembered_call {
    struct python_call call;
    uint64_t hash; /* likewise */
};

/* It starts zeroed. */
struct lane_stack {
    VECTOR(struct remembered_frame) frames; /* outermost first */
    size_t named;                           /* how many of them have their ids */
    uint32_t edition;                       /* of the rules that gave those */

    VECTOR(struct remembered_call) python; /* outermost first */
    bool is_python_cut;

    /* The copy that the next record may go on in */
    bool has_copy;
    struct unwind_position position;
    uint64_t copy_start;
    VECTOR(uint64_t) copy;
};

struct known_stack {
    uint64_t hash;
    struct stack_id id;
    bool is_internal;
    bool is_allocators_own;
};

enum {
    RECENT_STACK_BITS = 8
};

/* The caller sets `rules`, and zeroes the rest. */
struct lane_stacks {
    struct rule_copy *rules;
    WORD_MAP(struct known_stack) known;
    struct known_stack recent[1 << RECENT_STACK_BITS]; /* some of those, by their hash alone */
    uint32_t edition;                                  /* for which those hold */
    struct walked_stack walked;
};

/* For RECORD_STACK_START and RECORD_STACK_PIECE. */
void lane_stack_add_copy(struct lane_stack *stack, const struct merged_record *record);
/* Learns the rules that the copy leads to, for RECORD_LESSON. */
void lane_stacks_learn(struct lane_stacks *stacks, struct lane_stack *stack);

/* Call it for each record that has a stack. It fails if the record cannot be right. */
bool lane_stack_follow(struct lane_stack *stack, const struct merged_record *record,
                       struct python_codes *codes);
/* Then one of these. The first does what call_stack_attach does, for a call of the heap. */
void lane_stacks_attach(struct lane_stacks *stacks, struct lane_stack *stack,
                        const struct merged_record *record, struct event *event);
const struct walked_stack *lane_stacks_list(struct lane_stacks *stacks, struct lane_stack *stack,
                                            const struct merged_record *record);

void lane_stack_free(struct lane_stack *stack);
void lane_stacks_free(struct lane_stacks *stacks);

/*
 * Where execution can go after an instruction, in terms that fit every processor. That is enough
 * for object/ to follow a function from its entry to its exits.
 */
#pragma once

#include <stdbool.h>

#include "arch/machine_code.h"

/* Whether this port decodes a 64-bit ELF file whose header has this e_machine. */
bool instruction_flow_knows_machine(unsigned elf_machine);

enum flow_kind {
    FLOW_STRAIGHT, /* to the next instruction */
    FLOW_JUMP,
    FLOW_BRANCH, /* a jump under a condition */
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_TRAP, /* execution cannot go on past it */
};

struct instruction_flow {
    enum flow_kind kind;
    uint64_t address;
    uint64_t next;
    /* A jump, branch or call has one of these two, or neither if its target is computed. */
    uint64_t target;
    uint64_t slot; /* the address of the word that holds the target */
};

/* False if there is no valid instruction at `address`. */
bool instruction_flow_read(struct code_reader *reader, uint64_t address,
                           struct instruction_flow *flow);

/*
 * Whether the code at `address` does nothing but jump on, as a PLT entry does, and by which jump.
 */
bool instruction_flow_read_thunk(struct code_reader *reader, uint64_t address,
                                 struct instruction_flow *jump);

/* Whether an instruction is sure to start at `address`, which must lie in a segment. */
bool instruction_flow_starts_at(struct code_reader *reader, uint64_t address);

/* Reads the call that ends at `return_address`. False unless the bytes allow only one reading. */
bool instruction_flow_read_call_before(struct code_reader *reader, uint64_t return_address,
                                       struct instruction_flow *call);

/* Whether the instruction that ends at `return_address` is a direct call to `target`. */
bool instruction_flow_is_direct_call(struct machine_code code, uint64_t return_address,
                                     uint64_t target);

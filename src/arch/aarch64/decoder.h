/*
 * Decodes instructions, for the files of this folder. Branches and hints are told by their bits,
 * since Debian 12's Capstone is older than signed pointers. It reads the operands of the others.
 */
#pragma once

#include <stdbool.h>

#include "arch/machine_code.h"

enum {
    CALL_NUMBER = 8, /* the register that has a system call's */
    SCRATCH = 16,    /* a caller expects a call to change this one and the next */
    OTHER_SCRATCH = 17,
    FIRST_PRESERVED = 19,
    FP = 29,
    LR = 30,
    SP = 31,
    NO_REGISTER = -1,
    INSTRUCTION_BYTES = 4,
};

#define REGISTER_MASK 0x1fU
#define PRESERVED_MASK 0x3ff80000U /* a bit for each of x19 to x29 */

#define CODE_SYSTEM_CALL 0xd4000001U
#define CODE_READ_THREAD_POINTER 0xd53bd040U /* with the register in the lowest bits */
#define CODE_CALL_PAD 0xd503245fU            /* bti c */
#define CODE_JUMP_PAD 0xd503249fU            /* bti j */
#define CODE_RETURN 0xd65f03c0U

enum instruction_kind {
    KIND_UNKNOWN,  /* it goes straight on, and may do more than `writes` says */
    KIND_COMPUTES, /* it only sets general registers and flags */
    KIND_ADDS,     /* the first register becomes `base` plus `offset` */
    KIND_ADDRESS,  /* it becomes `target` */
    KIND_LOADS,    /* these two move `size` bytes at `base` plus `offset` */
    KIND_STORES,
    KIND_LANDING_PAD,
    KIND_SIGNS, /* x30, with the stack pointer. It is a landing pad too. */
    KIND_SYSTEM_CALL,
    KIND_JUMP, /* the rest have a `target`, or else the register in `base` */
    KIND_BRANCH,
    KIND_CALL,
    KIND_RETURN,
    KIND_TRAP,
};

struct instruction {
    uint64_t address;
    uint64_t next;
    uint32_t bits;
    enum instruction_kind kind;
    uint64_t target;
    uint32_t reads; /* a bit for each register, by its number */
    uint32_t writes;
    int registers[2]; /* that it sets or stores, where those are whole general ones */
    int base;         /* NO_REGISTER if the address takes more than one */
    int64_t offset;
    int64_t base_step; /* by which a load or a store then moves its base */
    unsigned size;
    bool has_vectors;
};

struct instruction decoder_decode(uint32_t bits, uint64_t address);
/* False if there is no code at `address`. */
bool decoder_read(struct code_reader *reader, uint64_t address, struct instruction *instruction);
/* Only the kinds that need no operands are told apart, which is much quicker. */
struct instruction decoder_decode_flow(uint32_t bits, uint64_t address);
bool decoder_read_flow(struct code_reader *reader, uint64_t address,
                       struct instruction *instruction);

/* By how much it lowers the stack pointer. False if it changes that in another way. */
bool instruction_stack_growth(const struct instruction *instruction, int64_t *bytes);
/* Whether it branches on the whole of this register being 0, or on the opposite. */
bool instruction_tests_null(const struct instruction *instruction, int number,
                            bool *branches_if_so);
bool instruction_can_take_probe(const struct instruction *instruction);
/* Whether the kernel emulates it under a probe, where it would else single-step it. */
bool instruction_is_emulated(const struct instruction *instruction);

static inline uint32_t code_at(const uint8_t *bytes)
{
    uint32_t bits;

    memcpy(&bits, bytes, sizeof(bits));
    return bits;
}

/* Whether it is an instruction of SVE or of SME. */
static inline bool code_is_scalable(uint32_t bits)
{
    return (bits & 0x1e000000) == 0x04000000 || (bits & 0x9e000000) == 0x80000000;
}

static inline uint32_t bit_of_register(int number)
{
    return number == NO_REGISTER ? 0 : UINT32_C(1) << number;
}

/* Decodes instructions with Zydis, for the files of this folder. */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>

#include "arch/machine_code.h"

struct instruction {
    uint64_t address;
    uint64_t next;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* False if there is no valid instruction at `address`. */
bool decoder_read(struct code_reader *reader, uint64_t address, struct instruction *instruction);

/* The target of a direct jump or call, or 0. */
uint64_t instruction_target(const struct instruction *instruction);
/* The address of a rip-relative first operand, or 0. */
uint64_t instruction_slot(const struct instruction *instruction);
/* `whole` is a 64-bit register; a write to any part of it counts. */
bool instruction_writes(const struct instruction *instruction, ZydisRegister whole);
bool instruction_has_register(const struct instruction *instruction, size_t operand,
                              ZydisRegister name);
/* Whether execution cannot go on past it. */
bool instruction_traps(const struct instruction *instruction);
/* For push, pop and adding a constant to rsp: by how much rsp goes down. */
bool instruction_stack_growth(const struct instruction *instruction, int64_t *bytes);
/* For `leave`, and for setting rsp to rbp plus `offset`. */
bool instruction_restores_sp_from_bp(const struct instruction *instruction, int64_t *offset);
bool instruction_is_move(const struct instruction *instruction, ZydisRegister to,
                         ZydisRegister from);
/* Whether it branches, calls, traps or enters the kernel. */
bool instruction_leaves_straight_line(const struct instruction *instruction);

bool instruction_can_take_probe(const struct instruction *instruction);
/* Whether the kernel emulates it under a probe, where it would else single-step it. */
bool instruction_is_emulated(const struct instruction *instruction);

/*
 * Turns one row of DWARF's call frame information into the compact rule of arch/unwind.h. The row
 * is plain data, which object/ reads with libdw.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "arch/unwind.h"

enum {
    FRAME_ROW_MAX_OPERATIONS = 12,
    FRAME_ROW_MAX_REGISTERS = 4,
};

struct frame_operation {
    uint8_t code; /* a DW_OP_ constant */
    uint64_t first;
    uint64_t second;
};

enum frame_value_kind {
    FRAME_VALUE_UNKNOWN, /* it is damaged, or its expression is too long */
    FRAME_VALUE_UNDEFINED,
    FRAME_VALUE_UNCHANGED,
    FRAME_VALUE_EXPRESSION,
};

/*
 * How to get a value, in libdw's normal form. A CFA at an offset from a register is one
 * DW_OP_bregx, and the expression for a register starts with DW_OP_call_frame_cfa.
 */
struct frame_value {
    enum frame_value_kind kind;
    size_t count; /* 0 unless it is an expression */
    struct frame_operation operations[FRAME_ROW_MAX_OPERATIONS];
};

/* The DWARF numbers of the registers that the port needs to know about. */
struct frame_row_registers {
    size_t count;
    int numbers[FRAME_ROW_MAX_REGISTERS];
};

extern const struct frame_row_registers frame_row_registers;

struct frame_row {
    int return_register;
    bool is_signal;
    struct frame_value cfa;
    struct frame_value registers[FRAME_ROW_MAX_REGISTERS]; /* as in frame_row_registers */
};

/* The rule at `address`, which the row covers. Its kind is UNWIND_CUT if no rule can express it. */
union unwind_rule frame_row_rule(const struct frame_row *row, uint64_t address);

/* Whether the rule is one that a function can have just after a call, and not only at its entry. */
bool frame_row_rule_can_follow_call(union unwind_rule rule);

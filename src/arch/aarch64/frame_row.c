#include "arch/frame_row.h"

#include <dwarf.h>

#include "arch/aarch64/decoder.h"
#include "arch/aarch64/rule_writing.h"

/* The places of the registers in a row. DWARF numbers them as the instructions do. */
enum {
    ROW_RETURN,
    ROW_FP,
    ROW_COUNT,
};

const struct frame_row_registers frame_row_registers = {ROW_COUNT,
                                                        {[ROW_RETURN] = LR, [ROW_FP] = FP}};

#define ELSEWHERE UINT64_MAX

/* How far below the CFA the register is saved. It is 0 if it is not. */
static uint64_t find_register(const struct frame_value *value)
{
    const struct frame_operation *ops = value->operations;

    if (value->kind == FRAME_VALUE_UNDEFINED || value->kind == FRAME_VALUE_UNCHANGED)
        return 0;
    return value->count == 2 && ops[0].code == DW_OP_call_frame_cfa &&
                   ops[1].code == DW_OP_plus_uconst && (int64_t)ops[1].first < 0
               ? -ops[1].first
               : ELSEWHERE;
}

/* libffi's call builds its record in the frame of its caller, and so above its own CFA. */
static bool has_record_at_cfa(const struct frame_row *row)
{
    const struct frame_operation *cfa = row->cfa.operations;
    const struct frame_value *saved = &row->registers[ROW_RETURN];

    return cfa->first == FP && !cfa->second && saved->count == 2 &&
           saved->operations[0].code == DW_OP_call_frame_cfa &&
           saved->operations[1].code == DW_OP_plus_uconst && saved->operations[1].first == 8;
}

union unwind_rule frame_row_rule(const struct frame_row *row, uint64_t address ARCH_UNUSED)
{
    const struct frame_operation *cfa = row->cfa.operations;

    if (row->is_signal)
        return (union unwind_rule){.kind = UNWIND_SIGNAL};
    if (row->return_register == LR && row->registers[ROW_RETURN].kind == FRAME_VALUE_UNDEFINED)
        return (union unwind_rule){.kind = UNWIND_END};
    if (row->return_register != LR || row->cfa.count != 1 || cfa->code != DW_OP_bregx ||
        (cfa->first != SP && cfa->first != FP))
        return (union unwind_rule){.kind = UNWIND_CUT};
    if (has_record_at_cfa(row))
        return unwind_frame_pointer_rule();
    return rule_of_layout(cfa->first == FP, cfa->second, find_register(&row->registers[ROW_RETURN]),
                          find_register(&row->registers[ROW_FP]));
}

/* A function that has made a call has saved its return address. */
bool frame_row_rule_can_follow_call(union unwind_rule rule)
{
    return rule.kind > UNWIND_END && rule.kind != UNWIND_LEAF;
}

#include "arch/frame_row.h"

#include <dwarf.h>

/* DWARF's numbers for the registers. */
enum {
    REGISTER_BX = 3,
    REGISTER_BP = 6,
    REGISTER_SP = 7,
    REGISTER_RETURN = 16,
};

/* Their places in a row. */
enum {
    ROW_RETURN,
    ROW_BP,
    ROW_BX,
    ROW_COUNT,
};

const struct frame_row_registers frame_row_registers = {
    ROW_COUNT, {[ROW_RETURN] = REGISTER_RETURN, [ROW_BP] = REGISTER_BP, [ROW_BX] = REGISTER_BX}};

static bool set_cfa(union unwind_rule *rule, enum unwind_kind kind, uint64_t offset)
{
    if (offset % 8 || offset / 8 > UNWIND_MAX_OFFSET_WORDS)
        return false;
    rule->kind = kind;
    rule->offset_words = offset / 8;
    return true;
}

/* The linker's expression for a PLT entry: rsp + 8, and 8 more once it has pushed its index. */
static bool is_plt_expression(const struct frame_operation *ops, size_t count)
{
    return count == 9 && ops[0].code == DW_OP_breg7 && ops[1].code == DW_OP_breg16 &&
           ops[2].code == DW_OP_lit15 && ops[4].code >= DW_OP_lit0 && ops[4].code <= DW_OP_lit31 &&
           ops[5].code == DW_OP_ge;
}

static bool read_cfa(const struct frame_value *cfa, uint64_t address, union unwind_rule *rule)
{
    const struct frame_operation *ops = cfa->operations;
    size_t count = cfa->count;

    if (count == 1 && ops[0].code == DW_OP_bregx) {
        if (ops[0].first == REGISTER_SP)
            return set_cfa(rule, UNWIND_SP, ops[0].second);
        if (ops[0].first == REGISTER_BP)
            return set_cfa(rule, UNWIND_BP, ops[0].second);
        return ops[0].first == REGISTER_BX && set_cfa(rule, UNWIND_BX, ops[0].second);
    }
    if (count == 2 && ops[0].code == DW_OP_breg6 && ops[1].code == DW_OP_deref)
        return set_cfa(rule, UNWIND_BP_SAVED, -ops[0].first);
    if (is_plt_expression(ops, count)) {
        bool pushed = (address & 15) >= (uint64_t)(ops[4].code - DW_OP_lit0);

        return set_cfa(rule, UNWIND_SP, ops[0].first + (pushed ? 8 : 0));
    }
    return false;
}

enum place {
    PLACE_UNDEFINED,
    PLACE_UNCHANGED,
    PLACE_BELOW_CFA,
    PLACE_BELOW_BP,
    PLACE_ELSEWHERE,
};

static enum place find_register(const struct frame_value *value, uint64_t *slot)
{
    const struct frame_operation *ops = value->operations;

    *slot = 0;
    if (value->kind == FRAME_VALUE_UNDEFINED)
        return PLACE_UNDEFINED;
    if (value->kind == FRAME_VALUE_UNCHANGED)
        return PLACE_UNCHANGED;
    if (value->count != 2 || ops[0].code != DW_OP_call_frame_cfa)
        return PLACE_ELSEWHERE;

    uint64_t below = -ops[1].first;
    if (below % 8 || below / 8 > UNWIND_MAX_SLOT)
        return PLACE_ELSEWHERE;
    *slot = below / 8;
    if (ops[1].code == DW_OP_plus_uconst)
        return PLACE_BELOW_CFA;
    return ops[1].code == DW_OP_breg6 ? PLACE_BELOW_BP : PLACE_ELSEWHERE;
}

union unwind_rule frame_row_rule(const struct frame_row *row, uint64_t address)
{
    const union unwind_rule cut = {.kind = UNWIND_CUT};
    union unwind_rule rule = cut;
    uint64_t slot;

    if (row->return_register != REGISTER_RETURN)
        return cut;
    if (row->is_signal)
        return (union unwind_rule){.kind = UNWIND_SIGNAL};

    enum place place = find_register(&row->registers[ROW_RETURN], &slot);
    if (place == PLACE_UNDEFINED)
        return (union unwind_rule){.kind = UNWIND_END};
    if (place != PLACE_BELOW_CFA || slot != 1 || !read_cfa(&row->cfa, address, &rule))
        return cut;

    /* libdw calls a register undefined when the function has not touched it. */
    enum place saved = rule.kind == UNWIND_BP_SAVED ? PLACE_BELOW_BP : PLACE_BELOW_CFA;
    place = find_register(&row->registers[ROW_BP], &slot);
    if (place == saved)
        rule.bp_slot = slot;
    else if (place > PLACE_UNCHANGED)
        return cut;
    if (find_register(&row->registers[ROW_BX], &slot) == saved)
        rule.bx_slot = slot;
    return rule;
}

/* At a function's entry, the stack holds nothing but the return address. */
bool frame_row_rule_can_follow_call(union unwind_rule rule)
{
    return rule.kind > UNWIND_END && !(rule.kind == UNWIND_SP && rule.offset_words == 1);
}

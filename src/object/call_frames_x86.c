#include "object/call_frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "object/dwarf_file.h"
#include "object/elf_allowance.h"
#include "object/elf_file.h"
#include "object/epilogue.h"
#include "object/probe_plan.h"

enum {
    REGISTER_BX = 3,
    REGISTER_BP = 6,
    REGISTER_SP = 7,
    REGISTER_RETURN = 16,
    ENTRY_STUB_BYTES = 128,
};

struct call_frames {
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* for .debug_frame, opened when .eh_frame first fails */
    bool dwarf_tried;
};

/* Where there is no such section, libdw goes by the segment and reads the whole file. */
static Dwarf_CFI *open_eh_frame(const struct object *object)
{
    bool fits =
        elf_file_section(object->elf, ".eh_frame") || elf_allowance_covers(object->descriptor);

    return fits ? dwarf_getcfi_elf(object->elf) : NULL;
}

static Dwarf *open_debug_frame(const struct object *object)
{
    /* Unwinding needs no other file, and without a view none can be opened. */
    struct debug_access access = {0};
    Dwarf *dwarf = dwarf_file_open(&access, object->elf, object->descriptor);

    debug_access_free(&access);
    return dwarf;
}

static Dwarf_Frame *find_frame(struct object *object, uint64_t address)
{
    struct call_frames *frames = object->call_frames;
    Dwarf_Frame *frame;

    if (!frames) {
        frames = object->call_frames = memory_zeroed(1, sizeof(*frames));
        frames->eh_frame = open_eh_frame(object);
    }
    if (frames->eh_frame && dwarf_cfi_addrframe(frames->eh_frame, address, &frame) == 0)
        return frame;
    if (!frames->dwarf_tried && elf_file_section(object->elf, ".debug_frame"))
        frames->dwarf = open_debug_frame(object);
    frames->dwarf_tried = true;

    Dwarf_CFI *debug_frame = frames->dwarf ? dwarf_getcfi(frames->dwarf) : NULL;
    return debug_frame && dwarf_cfi_addrframe(debug_frame, address, &frame) == 0 ? frame : NULL;
}

static bool set_cfa(union unwind_rule *rule, enum unwind_kind kind, uint64_t offset)
{
    if (offset % 8 || offset / 8 > UNWIND_MAX_OFFSET_WORDS)
        return false;
    rule->kind = kind;
    rule->offset_words = offset / 8;
    return true;
}

/* rsp + 8, and 8 more once the PLT entry has pushed its index. */
static bool is_plt_expression(const Dwarf_Op *ops, size_t count)
{
    return count == 9 && ops[0].atom == DW_OP_breg7 && ops[1].atom == DW_OP_breg16 &&
           ops[2].atom == DW_OP_lit15 && ops[4].atom >= DW_OP_lit0 && ops[4].atom <= DW_OP_lit31 &&
           ops[5].atom == DW_OP_ge;
}

static bool read_cfa(Dwarf_Frame *frame, uint64_t address, union unwind_rule *rule)
{
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) != 0)
        return false;
    if (count == 1 && ops[0].atom == DW_OP_bregx) {
        if (ops[0].number == REGISTER_SP)
            return set_cfa(rule, UNWIND_SP, ops[0].number2);
        if (ops[0].number == REGISTER_BP)
            return set_cfa(rule, UNWIND_BP, ops[0].number2);
        return ops[0].number == REGISTER_BX && set_cfa(rule, UNWIND_BX, ops[0].number2);
    }
    if (count == 2 && ops[0].atom == DW_OP_breg6 && ops[1].atom == DW_OP_deref)
        return set_cfa(rule, UNWIND_BP_SAVED, -ops[0].number);
    if (is_plt_expression(ops, count)) {
        bool pushed = (address & 15) >= (uint64_t)(ops[4].atom - DW_OP_lit0);

        return set_cfa(rule, UNWIND_SP, ops[0].number + (pushed ? 8 : 0));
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

static enum place find_register(Dwarf_Frame *frame, int number, uint64_t *slot)
{
    Dwarf_Op storage[3];
    Dwarf_Op *ops;
    size_t count;

    *slot = 0;
    if (dwarf_frame_register(frame, number, storage, &ops, &count) != 0)
        return PLACE_ELSEWHERE;
    if (count == 0)
        return ops ? PLACE_UNDEFINED : PLACE_UNCHANGED;
    if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa)
        return PLACE_ELSEWHERE;

    uint64_t below = -ops[1].number;
    if (below % 8 || below / 8 > UNWIND_MAX_SLOT)
        return PLACE_ELSEWHERE;
    *slot = below / 8;
    if (ops[1].atom == DW_OP_plus_uconst)
        return PLACE_BELOW_CFA;
    return ops[1].atom == DW_OP_breg6 ? PLACE_BELOW_BP : PLACE_ELSEWHERE;
}

static union unwind_rule translate(Dwarf_Frame *frame, uint64_t address)
{
    const union unwind_rule cut = {.kind = UNWIND_CUT};
    union unwind_rule rule = cut;
    bool is_signal = false;
    uint64_t slot;

    if (dwarf_frame_info(frame, NULL, NULL, &is_signal) != REGISTER_RETURN)
        return cut;
    if (is_signal)
        return (union unwind_rule){.kind = UNWIND_SIGNAL};

    enum place place = find_register(frame, REGISTER_RETURN, &slot);
    if (place == PLACE_UNDEFINED)
        return (union unwind_rule){.kind = UNWIND_END};
    if (place != PLACE_BELOW_CFA || slot != 1 || !read_cfa(frame, address, &rule))
        return cut;

    /* libdw calls a register undefined when the function has not touched it. */
    enum place saved = rule.kind == UNWIND_BP_SAVED ? PLACE_BELOW_BP : PLACE_BELOW_CFA;
    place = find_register(frame, REGISTER_BP, &slot);
    if (place == saved)
        rule.bp_slot = slot;
    else if (place > PLACE_UNCHANGED)
        return cut;
    if (find_register(frame, REGISTER_BX, &slot) == saved)
        rule.bx_slot = slot;
    return rule;
}

union unwind_rule call_frames_rule(struct object *object, uint64_t address)
{
    if (!object_segment_at(object, address))
        return (union unwind_rule){.kind = UNWIND_CUT};

    AUTO_FREE Dwarf_Frame *frame = find_frame(object, address);
    if (frame)
        return translate(frame, address);
    /* The entry code of glibc's loader, which calls the constructors, has no frame information. */
    if (address - object->entry < ENTRY_STUB_BYTES && probe_plan_for(object)->debug_address)
        return (union unwind_rule){.kind = UNWIND_END};
    return epilogue_rule(object, address);
}

void call_frames_destroy(struct call_frames *frames)
{
    if (!frames)
        return;
    if (frames->eh_frame)
        dwarf_cfi_end(frames->eh_frame);
    dwarf_end(frames->dwarf);
    free(frames);
}

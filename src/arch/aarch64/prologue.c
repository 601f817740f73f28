/*
 * A stub undoes the instructions before its point, shows the gate the call as it was entered, and
 * then does them again. So the points form one line, as far as that can be done. A point's `detail`
 * is its index in the line, and its `form` says whether a stub can do it in another place.
 */
#include "arch/prologue.h"

#include "arch/aarch64/entry_state.h"

/* Whether doing the instructions again would do the same, and the gate would see all it needs. */
static bool can_undo(const struct entry_state *state, const struct prologue_request *request)
{
    const uint32_t stubs_own = bit_of_register(SCRATCH) | bit_of_register(OTHER_SCRATCH);
    const uint32_t lost = state->changed & ~entry_state_saved_changes(state);

    return !(lost & (state->used | PRESERVED_MASK)) && !(state->changed & request->argument_mask) &&
           !((state->changed | state->used) & stubs_own);
}

/* An indirect call has to arrive at a landing pad, so that stays where it is. */
static bool can_move(const struct instruction *instruction)
{
    const uint32_t rotation = 0x93c00000; /* which is how a request to valgrind begins */

    switch (instruction->kind) {
    case KIND_UNKNOWN:
        return (instruction->bits & 0xffe00000) == rotation;
    case KIND_LANDING_PAD:
    case KIND_SIGNS:
    case KIND_CALL:
    case KIND_TRAP:
        return false;
    default:
        return true;
    }
}

static struct prologue_point describe(const struct instruction *instruction,
                                      const struct entry_state *state,
                                      const struct prologue_request *request)
{
    const enum instruction_kind kind = instruction->kind;
    const uint64_t target = kind >= KIND_JUMP ? instruction->target : 0;
    struct prologue_point point = {
        instruction->address,
        INSTRUCTION_BYTES,
        .ways = {kind == KIND_JUMP && target ? WAY_NEEDLESS
                 : kind == KIND_CALL         ? WAY_NEEDLESS
                                             : WAY_BLOCKED,
                 target || kind == KIND_CALL ? WAY_BLOCKED : WAY_NEEDLESS},
        .jump_target = kind == KIND_JUMP ? target : 0,
        .lacks_wished_argument = state->changed & request->wished_mask,
        .branch_target = target,
        .form = can_move(instruction)};

    memcpy(point.bytes, &instruction->bits, sizeof(instruction->bits));
    return point;
}

/* Applies the instruction, and returns the one way on which calls matter, or WAY_COUNT. */
static enum way pass(const struct instruction *instruction, struct entry_state *state,
                     const struct prologue_request *request, struct prologue_point *point)
{
    bool branches_if_null;

    if (point->jump_target)
        return WAY_BRANCH;
    if (request->null_mask &&
        instruction_tests_null(instruction, __builtin_ctz(request->null_mask), &branches_if_null)) {
        point->ways[branches_if_null ? WAY_BRANCH : WAY_ON] = WAY_NEEDLESS;
        return branches_if_null ? WAY_ON : WAY_BRANCH;
    }
    return entry_state_apply(state, instruction) && can_undo(state, request) ? WAY_ON : WAY_COUNT;
}

prologue_points prologue_read(struct machine_code code, const struct prologue_request *request)
{
    struct code_reader reader = {.code = code};
    struct entry_state state = {0};
    prologue_points points = {0};
    struct instruction instruction;
    bool goes_on = decoder_read(&reader, request->entry, &instruction);

    while (goes_on) {
        struct prologue_point point = describe(&instruction, &state, request);
        enum way way = pass(&instruction, &state, request, &point);
        uint64_t next = way == WAY_ON ? instruction.next : instruction.target;
        bool is_pad = instruction.kind == KIND_LANDING_PAD || instruction.kind == KIND_SIGNS;

        point.detail = (uint8_t)points.count;
        goes_on = way != WAY_COUNT && points.count + 1 < PROLOGUE_MAX_POINTS &&
                  request->is_only_way(request->context, point.address, next, !is_pad) &&
                  decoder_read(&reader, next, &instruction);
        if (goes_on)
            point.ways[way] = (int)points.count + 1;
        vector_push(&points, point);
    }
    return points;
}

#include "arch/aarch64/entry_state.h"

enum {
    MAX_FRAME_BYTES = 16 << 10,
    STACK_ALIGNMENT = 16,
};

/* `depth` is how far below the CFA its first byte goes. */
static bool apply_store(struct entry_state *state, const struct instruction *store, int64_t depth)
{
    if (store->base != SP || depth < store->size || depth > state->frame_bytes)
        return false;
    for (int number = 0; number < SP; number++) {
        int64_t saved = state->saved_at[number];

        if (saved && saved - 8 < depth && saved > depth - store->size)
            return false;
    }
    for (int i = 0; i < 2; i++) {
        int number = store->registers[i];

        if (number != NO_REGISTER && !(state->changed & bit_of_register(number)))
            state->saved_at[number] = (int32_t)depth - 8 * i;
    }
    return true;
}

bool entry_state_apply(struct entry_state *state, const struct instruction *instruction)
{
    const enum instruction_kind kind = instruction->kind;
    const int64_t depth = state->frame_bytes - instruction->offset;
    int64_t growth;

    if (kind == KIND_SIGNS) {
        bool is_first = !state->signing && !state->frame_bytes && !(state->used >> LR & 1);

        state->signing = instruction->bits;
        return is_first;
    }
    if (kind == KIND_UNKNOWN || kind >= KIND_SYSTEM_CALL ||
        (instruction->has_vectors && kind != KIND_STORES) ||
        (instruction->writes & bit_of_register(LR)) ||
        !instruction_stack_growth(instruction, &growth) || growth < 0 || growth % STACK_ALIGNMENT ||
        state->frame_bytes + growth > MAX_FRAME_BYTES)
        return false;
    state->frame_bytes += (int32_t)growth;
    if (kind == KIND_STORES && !apply_store(state, instruction, depth))
        return false;
    if (instruction->writes & bit_of_register(FP))
        state->has_record = kind == KIND_ADDS && instruction->base == SP && depth > 0 &&
                            depth == state->saved_at[FP];
    state->used |= instruction->reads & ~state->changed & ~bit_of_register(SP);
    state->changed |= instruction->writes & ~bit_of_register(SP);
    return true;
}

uint32_t entry_state_saved_changes(const struct entry_state *state)
{
    uint32_t saved = 0;

    for (int number = 0; number < SP; number++)
        saved |= state->saved_at[number] ? bit_of_register(number) : 0;
    return saved & state->changed;
}

/*
 * A diversion is a jump in the place of an instruction, to any free address within 128 MiB. The
 * processor lets only branches be changed under a running thread, so each counts as a wide change.
 * The kernel brings the instruction cache up to date for a write through /proc/PID/mem.
 */
#include "arch/diversion.h"

#include "arch/aarch64/assembler.h"

const uint8_t diversion_blank = 0xd4;
const uint64_t diversion_reach = JUMP_REACH;

/* Returns 0 if the target is out of reach. */
static uint32_t aim(uint32_t bits, uint64_t address, uint64_t target)
{
    struct assembler code = {.origin = address};

    assemble_branch(&code, bits, target);
    bits = code_at(code.bytes.items);
    vector_free(&code.bytes);
    return code.is_out_of_reach ? 0 : bits;
}

/* Only a call that stands for its function's entry is led elsewhere, and stays a call. */
size_t diversion_list(const struct prologue_point *point, enum diversion_method method,
                      const address_list *offered_landings,
                      struct diversion variants[DIVERSION_MAX_VARIANTS])
{
    struct instruction instruction = decoder_decode_flow(code_at(point->bytes), point->address);
    bool is_call = instruction.kind == KIND_CALL && instruction.target && !point->detail;
    size_t count = 0;

    if (is_call ? method != DIVERT_BRANCH : method != DIVERT_INSTRUCTION || !point->form)
        return 0;
    VECTOR_FOR_EACH(landing, offered_landings) {
        uint32_t bits = aim(is_call ? instruction.bits : CODE_JUMP, point->address, *landing);

        if (bits && count < DIVERSION_MAX_VARIANTS)
            variants[count++] = (struct diversion){point,
                                                   method,
                                                   0,
                                                   INSTRUCTION_BYTES,
                                                   bits,
                                                   .length = INSTRUCTION_BYTES,
                                                   .landing_count = 1,
                                                   .landings = {*landing}};
    }
    return count;
}

/* A hook is a jump and then its mark, which is never run. */
static uint32_t mark_of(struct hook hook)
{
    return (uint32_t)(hook.origin * 0x9e3779b97f4a7c15ULL >> 32) | 1;
}

bool diversion_write_hook(struct hook hook, uint64_t stub, uint8_t bytes[DIVERSION_HOOK_BYTES])
{
    const uint32_t words[] = {aim(CODE_JUMP, hook.landing, stub), mark_of(hook)};

    memcpy(bytes, words, sizeof(words));
    return words[0] != 0;
}

uint64_t diversion_read_hook(struct hook hook, const uint8_t bytes[DIVERSION_HOOK_BYTES])
{
    if (code_at(bytes + INSTRUCTION_BYTES) != mark_of(hook))
        return 0;

    struct instruction jump = decoder_decode_flow(code_at(bytes), hook.landing);
    return jump.kind == KIND_JUMP ? jump.target : 0;
}

/* Each tool has a `brk` with a number of its own. */
size_t diversion_breakpoint_bytes(uint64_t bytes)
{
    return (bytes & 0xffe0001f) == 0xd4200000 ? INSTRUCTION_BYTES : 0;
}

unsigned diversion_breakpoint_mask(const struct diversion *diversion ARCH_UNUSED)
{
    return 0;
}

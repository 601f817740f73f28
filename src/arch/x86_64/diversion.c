/*
 * One byte turns an instruction into a jump. The other bytes stay, and so they decide the landing.
 *
 * A jump that is longer than its instruction takes its last bytes from the next ones. A debugger or
 * a uprobe may put a breakpoint on those at any time, so each place that this would lead to is a
 * landing too. The usual stub does those instructions as well: a jump back into the middle of the
 * changed one misleads the processor's branch prediction, at 10 ns for each call.
 *
 * Where no byte would lead to a free address, the recorder has two more ways:
 *
 * - After a system call, libc compares the result with a bound whose lowest byte does not matter.
 *   That byte is changed first, which moves the landing of a jump in the call's place.
 * - A long instruction is replaced by a whole jump. The kernel would put back only its first byte
 *   after a uprobe, so it must be one that no tracer is likely to choose.
 */
#include "arch/diversion.h"

#include "arch/x86_64/assembler.h"

enum {
    OPCODE_BREAKPOINT = 0xcc,
    PREFIX_REX = 0x40,         /* its low four bits vary */
    WIDE_STEP_BYTES = 1 << 20, /* times the square of the step */
    WIDE_STEPS = 42,
    WIDE_TRIES = DIVERSION_MAX_VARIANTS / WIDE_STEPS,
    WIDE_PLACE_BYTES = 192,
    WIDE_PLACES = ARCH_MIN_PAGE_BYTES / WIDE_PLACE_BYTES,
};

const uint8_t diversion_blank = OPCODE_BREAKPOINT;
const uint64_t diversion_reach = 0;

static uint64_t destination(uint64_t end, const uint8_t *distance_bytes)
{
    int32_t distance;

    memcpy(&distance, distance_bytes, sizeof(distance));
    return end + (uint64_t)(int64_t)distance;
}

/* A change in one of the two highest bytes of the distance moves the target far enough. */
static size_t list_targets(const struct prologue_point *point, struct diversion *variants)
{
    const uint8_t start = point->length - sizeof(int32_t);
    size_t count = 0;

    for (uint8_t offset = point->length - 1; offset >= point->length - 2; offset--) {
        for (int step = 1; step <= UINT8_MAX; step++) {
            uint8_t bytes[PROLOGUE_POINT_BYTES];

            memcpy(bytes, point->bytes, sizeof(bytes));
            bytes[offset] -= step;
            variants[count++] = (struct diversion){
                point,
                DIVERT_BRANCH,
                offset,
                1,
                bytes[offset],
                .length = point->length,
                .saves_flags = point->target_needs_flags,
                .is_slower = point->target_needs_flags,
                .landing_count = 1,
                .landings = {destination(point->address + point->length, bytes + start)}};
        }
    }
    return count;
}

/* The jump's opcode goes to `offset`. `code` is what the point's bytes are by then. */
static size_t list_jump(const struct prologue_point *point, const uint8_t *code, uint8_t offset,
                        struct diversion *jump)
{
    const uint8_t length = offset + NEAR_JUMP_BYTES;
    const unsigned starts = point->later_starts & ((1 << length) - 1);

    if (1 << __builtin_popcount(starts) > DIVERSION_MAX_LANDINGS ||
        code[offset] == OPCODE_NEAR_JUMP)
        return 0;
    *jump = (struct diversion){point,
                               DIVERT_INSTRUCTION,
                               offset,
                               1,
                               OPCODE_NEAR_JUMP,
                               .length = length,
                               .saves_flags = point->needs_flags};

    const struct prologue_point *last = point_last_covered(point, length);
    jump->is_slower = jump->saves_flags || (last->form != FORM_JUMP &&
                                            last->address + last->length < point->address + length);
    for (unsigned broken = 0; broken <= starts; broken++) {
        uint8_t bytes[PROLOGUE_POINT_BYTES];

        if (broken & ~starts)
            continue;
        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = broken >> i & 1 ? OPCODE_BREAKPOINT : code[i];
        jump->landings[jump->landing_count++] =
            destination(point->address + length, bytes + offset + 1);
    }
    return 1;
}

/* The bound is -4096 or -4095. No error number is anywhere near that, so -3841 does as well. */
static size_t list_system_call_jumps(const struct prologue_point *point, struct diversion *variants)
{
    static const uint8_t comparison[] = {0x48, 0x3d};
    static const uint8_t bound[] = {0xf0, 0xff, 0xff};
    const uint8_t helper = NEAR_JUMP_BYTES - 1;
    uint8_t code[PROLOGUE_POINT_BYTES];
    size_t count = list_jump(point, point->bytes, 0, variants);

    memcpy(code, point->bytes, sizeof(code));
    if (memcmp(code + point->length, comparison, sizeof(comparison)) != 0 ||
        memcmp(code + helper + 1, bound, sizeof(bound)) != 0)
        return count;
    while (++code[helper]) {
        if (code[helper] != OPCODE_BREAKPOINT && list_jump(point, code, 0, variants + count)) {
            variants[count].helper_offset = helper;
            variants[count++].helper_byte = code[helper];
        }
    }
    return count;
}

/* The landings of neighbouring functions share a few pages, which lie ever further away. */
static size_t list_wide_jumps(const struct prologue_point *point, struct diversion *variants)
{
    const uint64_t end = point->address + NEAR_JUMP_BYTES;
    const uint64_t first_place = point->address * 0x9e3779b97f4a7c15ULL >> 32;
    size_t count = 0;

    for (int64_t step = 1; step <= WIDE_STEPS; step++) {
        for (uint64_t place = first_place; place < first_place + WIDE_TRIES; place++) {
            uint64_t landing = (end & -(uint64_t)WIDE_STEP_BYTES) +
                               (uint64_t)((place % 2 ? step : -step) * step * WIDE_STEP_BYTES) +
                               place / 2 % WIDE_PLACES * WIDE_PLACE_BYTES;

            variants[count++] =
                (struct diversion){point,
                                   DIVERT_WIDELY,
                                   0,
                                   NEAR_JUMP_BYTES,
                                   OPCODE_NEAR_JUMP | (uint64_t)(uint32_t)(landing - end) << 8,
                                   .length = NEAR_JUMP_BYTES,
                                   .saves_flags = point->needs_flags,
                                   .landing_count = 1,
                                   .landings = {landing}};
        }
    }
    return count;
}

size_t diversion_list(const struct prologue_point *point, enum diversion_method method,
                      const address_list *offered_landings ARCH_UNUSED,
                      struct diversion variants[DIVERSION_MAX_VARIANTS])
{
    bool is_long = point->form != FORM_FIXED && point->length >= NEAR_JUMP_BYTES;

    if (method == DIVERT_BRANCH)
        return is_long && point->branch_target ? list_targets(point, variants) : 0;
    if (point->form == FORM_FIXED || point->form == FORM_CALL)
        return 0;
    if (method == DIVERT_WIDELY)
        return is_long ? list_wide_jumps(point, variants) : 0;
    if (point->form == FORM_SYSTEM_CALL)
        return list_system_call_jumps(point, variants);

    size_t count = list_jump(point, point->bytes, 0, variants);
    /* A jump ignores a REX prefix, so that can stay. Other bytes then make the distance. */
    if ((point->bytes[0] & 0xf0) == PREFIX_REX)
        count += list_jump(point, point->bytes, 1, variants + count);
    return count;
}

/* An instruction that does nothing. A jump takes the place of its first five bytes. */
static void write_idle_hook(struct hook hook, uint8_t bytes[DIVERSION_HOOK_BYTES])
{
    const uint64_t long_nop = 0x841f0f;
    /* Its last byte must not look blank. */
    uint64_t mark = hook.origin * 0x9e3779b97f4a7c15ULL >> 41;
    uint64_t word = long_nop | mark << 8 * NEAR_JUMP_BYTES;

    memcpy(bytes, &word, sizeof(word));
}

bool diversion_write_hook(struct hook hook, uint64_t stub, uint8_t bytes[DIVERSION_HOOK_BYTES])
{
    struct assembler assembler = {.origin = hook.landing};

    assemble_jump(&assembler, ALWAYS, stub);
    write_idle_hook(hook, bytes);
    if (stub != hook.landing + DIVERSION_HOOK_BYTES)
        memcpy(bytes, assembler.bytes.items, NEAR_JUMP_BYTES);
    vector_free(&assembler.bytes);
    return !assembler.is_out_of_reach;
}

uint64_t diversion_read_hook(struct hook hook, const uint8_t bytes[DIVERSION_HOOK_BYTES])
{
    uint8_t idle[DIVERSION_HOOK_BYTES];

    write_idle_hook(hook, idle);
    if (memcmp(bytes, idle, sizeof(idle)) == 0)
        return hook.landing + sizeof(idle);
    return bytes[0] == OPCODE_NEAR_JUMP && memcmp(bytes + NEAR_JUMP_BYTES, idle + NEAR_JUMP_BYTES,
                                                  sizeof(idle) - NEAR_JUMP_BYTES) == 0
               ? destination(hook.landing + NEAR_JUMP_BYTES, bytes + 1)
               : 0;
}

size_t diversion_breakpoint_bytes(uint64_t bytes)
{
    return (uint8_t)bytes == OPCODE_BREAKPOINT;
}

unsigned diversion_breakpoint_mask(const struct diversion *diversion)
{
    return diversion->point->later_starts & ((1U << diversion->length) - 1);
}

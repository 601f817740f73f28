#include "object/probe_site.h"

#include <sys/param.h>

#include "object/decoder_x86.h"

enum {
    MAX_PROLOGUE_INSTRUCTIONS = 32,
    MAX_PUSHED_BYTES = 255 * 8,
    MAX_FUNCTION_BYTES = 1 << 20,
    SCAN_CHUNK_BYTES = 1 << 20,
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    OPCODE_ESCAPE = 0x0f,
};

static const ZydisRegister argument_registers[] = {
    ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDX,
    ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,
};

/* What every supported kernel emulates: see arch/x86/kernel/uprobes.c. */
static bool is_emulated(const struct instruction *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    uint8_t opcode = decoded->opcode;

    if (decoded->opcode_map == ZYDIS_OPCODE_MAP_0F)
        return (opcode & 0xf0) == 0x80 && decoded->length == 6;
    if (decoded->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
        return false;
    if ((opcode & 0xf8) == 0x50)
        return decoded->length == 1 ||
               (decoded->length == 2 && decoded->raw.prefixes[0].value == 0x41);
    if ((opcode & 0xf0) == 0x70 || opcode == 0xeb)
        return decoded->length == 2;
    return (opcode == OPCODE_CALL || opcode == OPCODE_JUMP) && decoded->length == 5;
}

/* The stack walk starts from rbp and rbx, so they must be the caller's too. */
static bool spoils_registers(const struct instruction *instruction, unsigned argument_mask)
{
    for (size_t i = 0; i < ARRAY_LENGTH(argument_registers); i++) {
        if ((argument_mask >> i & 1) && instruction_writes(instruction, argument_registers[i]))
            return true;
    }
    return instruction_writes(instruction, ZYDIS_REGISTER_RBP) ||
           instruction_writes(instruction, ZYDIS_REGISTER_RBX);
}

static bool leaves_straight_line(const struct instruction *instruction)
{
    ZydisInstructionCategory category = instruction->decoded.meta.category;

    return instruction_writes(instruction, ZYDIS_REGISTER_RIP) ||
           category == ZYDIS_CATEGORY_SYSCALL || category == ZYDIS_CATEGORY_INTERRUPT ||
           instruction_traps(instruction);
}

static bool tests_first_argument(const struct instruction *instruction)
{
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_TEST &&
           instruction_has_register(instruction, 0, ZYDIS_REGISTER_RDI) &&
           instruction_has_register(instruction, 1, ZYDIS_REGISTER_RDI);
}

static void move_to_emulated(struct decoder *decoder, struct probe_site *site)
{
    struct instruction instruction = {.next = site->function.start};
    bool null_tested = false;
    int64_t pushed = 0;

    for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && instruction.next < site->function.end; i++) {
        int64_t growth = 0;

        if (!decoder_read(decoder, instruction.next, &instruction))
            return;
        if (is_emulated(&instruction)) {
            site->address = instruction.address;
            site->pushed_words = (unsigned)(pushed / 8);
            /* Beyond this branch is a better site still: free(NULL) never gets there. */
            if (!site->skips_null || !null_tested ||
                instruction.decoded.mnemonic != ZYDIS_MNEMONIC_JZ)
                return;
        } else if (leaves_straight_line(&instruction) ||
                   spoils_registers(&instruction, site->argument_mask) ||
                   (instruction_writes(&instruction, ZYDIS_REGISTER_RSP) &&
                    (site->needs_return || !instruction_stack_growth(&instruction, &growth)))) {
            return;
        }
        pushed += growth;
        if (pushed < 0 || pushed % 8 || pushed > MAX_PUSHED_BYTES)
            return;
        null_tested = tests_first_argument(&instruction);
    }
}

static void move_to_entry(struct probe_site *site)
{
    site->address = site->function.start;
    site->pushed_words = 0;
}

/* A branch to here would pass the site without the entry, or pass it twice. */
static bool bypasses_entry(const struct probe_site *site, uint64_t target)
{
    return site->function.start < target && target <= site->address;
}

static bool own_branches_are_safe(struct decoder *decoder, const struct probe_site *site)
{
    struct instruction instruction = {.next = site->function.start};

    if (site->function.end - site->function.start > MAX_FUNCTION_BYTES)
        return false;
    while (instruction.next < site->function.end) {
        if (!decoder_read(decoder, instruction.next, &instruction))
            return false;

        uint64_t target = instruction_target(&instruction);
        bool computed = instruction.decoded.meta.category == ZYDIS_CATEGORY_UNCOND_BR && !target &&
                        !instruction_slot(&instruction);
        if (computed || bypasses_entry(site, target))
            return false;
    }
    return true;
}

static uint64_t relative_target(const uint8_t *displacement, uint64_t next)
{
    int32_t distance;

    memcpy(&distance, displacement, sizeof(distance));
    return next + (uint64_t)(int64_t)distance;
}

/*
 * A function's cold part, or hand-written code, can branch into it from anywhere in the object. Any
 * bytes that look like such a branch count, so a mistake only costs speed.
 */
static void check_distant_branches(const uint8_t *bytes, size_t size, uint64_t address,
                                   struct probe_site *sites, size_t count)
{
    struct address_range all = {UINT64_MAX, 0};

    for (size_t i = 0; i < count; i++)
        all = (struct address_range){MIN(all.start, sites[i].function.start),
                                     MAX(all.end, sites[i].address + 1)};
    for (size_t at = 1; at + 5 <= size; at++) {
        if ((bytes[at] | 1) != OPCODE_JUMP &&
            !(bytes[at - 1] == OPCODE_ESCAPE && (bytes[at] & 0xf0) == 0x80))
            continue;

        uint64_t target = relative_target(bytes + at + 1, address + at + 5);
        for (size_t i = 0; address_range_holds(all, target) && i < count; i++) {
            if (bypasses_entry(&sites[i], target))
                move_to_entry(&sites[i]);
        }
    }
}

void probe_sites_choose(const struct object *object, struct probe_site *sites, size_t count)
{
    struct decoder decoder = {.object = object};
    bool any_moved = false;

    for (struct probe_site *site = sites; site < sites + count; site++) {
        move_to_entry(site);
        move_to_emulated(&decoder, site);
        if (site->address != site->function.start && !own_branches_are_safe(&decoder, site))
            move_to_entry(site);
        any_moved |= site->address != site->function.start;
    }
    if (!any_moved)
        return;

    AUTO_FREE uint8_t *chunk = memory_resize(NULL, 1, SCAN_CHUNK_BYTES);
    VECTOR_FOR_EACH(segment, &object->code) {
        /* Chunks overlap, so that no branch is split. */
        for (uint64_t done = 0; done < segment->size; done += SCAN_CHUNK_BYTES - 8) {
            size_t size =
                object_read_code(object, segment->address + done, chunk, SCAN_CHUNK_BYTES);

            check_distant_branches(chunk, size, segment->address + done, sites, count);
        }
    }
}

bool probe_site_is_emulated(const struct object *object, uint64_t address)
{
    struct decoder decoder = {.object = object};
    struct instruction instruction;

    return decoder_read(&decoder, address, &instruction) && is_emulated(&instruction);
}

bool probe_site_is_direct_call(const struct object *object, uint64_t return_address,
                               uint64_t target)
{
    uint8_t call[5];

    return object_read_code(object, return_address - sizeof(call), call, sizeof(call)) ==
               sizeof(call) &&
           call[0] == OPCODE_CALL && relative_target(call + 1, return_address) == target;
}

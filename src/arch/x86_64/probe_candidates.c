#include "arch/probe_candidates.h"

#include "arch/probe_fields.h"
#include "arch/x86_64/decoder.h"
#include "arch/x86_64/saved_registers.h"

static const ZydisRegister argument_registers[] = {
    ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDX,
    ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,
};

static const ZydisRegister preserved_registers[] = {
    ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RBX, ZYDIS_REGISTER_R12,
    ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15,
};

static bool writes_any(const struct instruction *instruction, const ZydisRegister *registers,
                       unsigned mask)
{
    for (; mask; mask &= mask - 1) {
        if (instruction_writes(instruction, registers[__builtin_ctz(mask)]))
            return true;
    }
    return false;
}

static bool spoils_registers(const struct instruction *instruction, const struct probe_site *site,
                             const struct probe_point *point)
{
    unsigned all = (1U << ARRAY_LENGTH(preserved_registers)) - 1;
    unsigned unsaved = (saved_bp_word(point->saved_registers) ? 0 : 1) |
                       (saved_bx_word(point->saved_registers) ? 0 : 2);

    return writes_any(instruction, argument_registers, site->argument_mask) ||
           writes_any(instruction, preserved_registers, site->needs_all_preserved ? all : unsaved);
}

/* The point's `pushed_words` already includes the word that the instruction pushes. */
static void note_if_pushed(const struct instruction *instruction, ZydisRegister name,
                           unsigned shift, struct probe_point *point)
{
    if (!(point->saved_registers >> shift & SAVED_MAX_WORD) &&
        point->pushed_words <= SAVED_MAX_WORD &&
        instruction->decoded.mnemonic == ZYDIS_MNEMONIC_PUSH &&
        instruction_has_register(instruction, 0, name))
        point->saved_registers |= point->pushed_words << shift;
}

static int merit_of(const struct instruction *instruction, struct probe_point point, bool is_shared)
{
    return (point.is_late ? MERIT_LATE : 0) + (is_shared ? 0 : MERIT_UNSHARED) +
           (instruction_is_emulated(instruction) ? MERIT_EMULATED : 0);
}

static bool tests_first_argument(const struct instruction *instruction)
{
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_TEST &&
           instruction_has_register(instruction, 0, ZYDIS_REGISTER_RDI) &&
           instruction_has_register(instruction, 1, ZYDIS_REGISTER_RDI);
}

/* gdb breaks at the entry, or else just after `push rbp; mov rbp, rsp`. */
struct probe_candidates probe_candidates_read(struct code_reader *reader,
                                              const struct probe_site *site)
{
    struct instruction instruction = {.next = site->function.start};
    struct probe_candidates prologue = {.items[0].point.address = instruction.next, .count = 1};
    struct probe_point point = {0};
    bool is_shared = true;
    bool null_tested = false;
    int past_null = 0;

    for (int i = 0; i < PROBE_MAX_CANDIDATES && instruction.next < site->function.end; i++) {
        int64_t growth = 0;

        if (!decoder_read(reader, instruction.next, &instruction))
            break;
        point.address = instruction.address;
        if (i == 0 || instruction_can_take_probe(&instruction))
            prologue.items[i ? prologue.count++ : 0] = (struct probe_candidate){
                point, merit_of(&instruction, point, is_shared) + past_null};
        is_shared = point.pushed_words == 1 &&
                    instruction_is_move(&instruction, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP);
        if (site->skips_null && null_tested && instruction.decoded.mnemonic == ZYDIS_MNEMONIC_JZ)
            past_null = MERIT_PAST_NULL;
        else if (site->may_be_late && !point.is_late &&
                 instruction.decoded.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
            point.is_late = true;
        else if (instruction_leaves_straight_line(&instruction) ||
                 spoils_registers(&instruction, site, &point) ||
                 (instruction_writes(&instruction, ZYDIS_REGISTER_RSP) &&
                  !instruction_stack_growth(&instruction, &growth)))
            break;
        if (growth < 0 || growth % 8 || point.pushed_words + growth / 8 > PROBE_MAX_PUSHED_WORDS)
            break;
        point.pushed_words += (unsigned)(growth / 8);
        for (size_t each = 0; each < ARRAY_LENGTH(argument_registers); each++)
            point.spoilt_arguments |=
                (unsigned)instruction_writes(&instruction, argument_registers[each]) << each;
        note_if_pushed(&instruction, ZYDIS_REGISTER_RBP, SAVED_BP_SHIFT, &point);
        note_if_pushed(&instruction, ZYDIS_REGISTER_RBX, SAVED_BX_SHIFT, &point);
        null_tested = tests_first_argument(&instruction);
    }
    return prologue;
}

bool probe_site_is_emulated(struct machine_code code, uint64_t address)
{
    struct code_reader reader = {.code = code};
    struct instruction instruction;

    /* The probes of the gate and of memtrace.h lie on a nop of one byte, which is emulated too. */
    return decoder_read(&reader, address, &instruction) &&
           (instruction_is_emulated(&instruction) ||
            (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_NOP &&
             instruction.decoded.length == 1));
}

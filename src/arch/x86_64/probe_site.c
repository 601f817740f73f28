#include "arch/probe_site.h"

#include <sys/param.h>

#include "arch/distant_branches.h"
#include "arch/probe_fields.h"
#include "arch/x86_64/decoder.h"
#include "arch/x86_64/saved_registers.h"

enum {
    MAX_PROLOGUE_INSTRUCTIONS = 32,
    MAX_FUNCTION_BYTES = 1 << 20,
};

static const ZydisRegister argument_registers[] = {
    ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDX,
    ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,
};

static const ZydisRegister preserved_registers[] = {
    ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RBX, ZYDIS_REGISTER_R12,
    ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15,
};

/* The instructions of a prologue that could take the probe, in order of address. */
struct prologue {
    struct candidate {
        struct probe_point point;
        int merit;
    } candidates[MAX_PROLOGUE_INSTRUCTIONS];
    size_t count;
};

/* A candidate's merit is a sum of these. Each outweighs all that follow it together. */
enum merit {
    LATE = -8,
    UNSHARED = 4, /* no debugger puts its breakpoint for the function here */
    EMULATED = 2,
    PAST_NULL = 1, /* free(NULL) never gets here */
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
    return (point.is_late ? LATE : 0) + (is_shared ? 0 : UNSHARED) +
           (instruction_is_emulated(instruction) ? EMULATED : 0);
}

static bool tests_first_argument(const struct instruction *instruction)
{
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_TEST &&
           instruction_has_register(instruction, 0, ZYDIS_REGISTER_RDI) &&
           instruction_has_register(instruction, 1, ZYDIS_REGISTER_RDI);
}

/* gdb breaks at the entry, or else just after `push rbp; mov rbp, rsp`. */
static struct prologue read_prologue(struct code_reader *reader, const struct probe_site *site)
{
    struct instruction instruction = {.next = site->function.start};
    struct prologue prologue = {.candidates[0].point.address = instruction.next, .count = 1};
    struct probe_point point = {0};
    bool is_shared = true;
    bool null_tested = false;
    int past_null = 0;

    for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && instruction.next < site->function.end; i++) {
        int64_t growth = 0;

        if (!decoder_read(reader, instruction.next, &instruction))
            break;
        point.address = instruction.address;
        if (i == 0 || instruction_can_take_probe(&instruction))
            prologue.candidates[i ? prologue.count++ : 0] =
                (struct candidate){point, merit_of(&instruction, point, is_shared) + past_null};
        is_shared = point.pushed_words == 1 &&
                    instruction_is_move(&instruction, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP);
        if (site->skips_null && null_tested && instruction.decoded.mnemonic == ZYDIS_MNEMONIC_JZ)
            past_null = PAST_NULL;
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

/* From a branch's target on, an instruction can be passed without the entry, or passed twice. */
static void cut_at(struct prologue *prologue, uint64_t target)
{
    while (target > prologue->candidates[0].point.address &&
           prologue->candidates[prologue->count - 1].point.address >= target)
        prologue->count--;
}

static void cut_at_own_branches(struct code_reader *reader, struct span function,
                                struct prologue *prologue)
{
    struct instruction instruction = {.next = function.start};

    while (prologue->count > 1 && instruction.next < function.end) {
        bool is_known = function.end - function.start <= MAX_FUNCTION_BYTES &&
                        decoder_read(reader, instruction.next, &instruction) &&
                        (instruction.decoded.meta.category != ZYDIS_CATEGORY_UNCOND_BR ||
                         instruction_target(&instruction) || instruction_slot(&instruction));

        cut_at(prologue, is_known ? instruction_target(&instruction) : function.start + 1);
    }
}

typedef VECTOR(struct prologue) prologue_list;

/* A function's cold part, or hand-written code, can branch into it from anywhere in the file. */
static void cut_at_distant_branch(void *context, uint64_t branch __attribute__((unused)),
                                  uint64_t target)
{
    VECTOR_FOR_EACH(prologue, (prologue_list *)context)
        cut_at(prologue, target);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;

    return ORDER(b->merit, a->merit) ?: ORDER(a->point.address, b->point.address);
}

void probe_sites_choose(struct machine_code code, struct probe_site *sites, size_t count)
{
    struct code_reader reader = {.code = code};
    struct span all = {UINT64_MAX, 0};
    prologue_list prologues = {0};

    for (size_t i = 0; i < count; i++) {
        struct prologue prologue = read_prologue(&reader, &sites[i]);

        cut_at_own_branches(&reader, sites[i].function, &prologue);
        if (prologue.count > 1)
            all = (struct span){
                MIN(all.start, sites[i].function.start),
                MAX(all.end, prologue.candidates[prologue.count - 1].point.address + 1)};
        vector_push(&prologues, prologue);
    }
    if (all.end)
        distant_branches_visit(code, all, cut_at_distant_branch, &prologues);
    for (size_t i = 0; i < count; i++) {
        struct prologue *prologue = &prologues.items[i];

        qsort(prologue->candidates, prologue->count, sizeof(struct candidate), compare_candidates);
        sites[i].point_count = MIN(prologue->count, (size_t)PROBE_SITE_MAX_POINTS);
        for (size_t point = 0; point < sites[i].point_count; point++)
            sites[i].points[point] = prologue->candidates[point].point;
    }
    vector_free(&prologues);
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

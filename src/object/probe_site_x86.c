#include "object/probe_site.h"

#include <sys/param.h>

#include "object/decoder_x86.h"
#include "object/distant_branches.h"

enum {
    MAX_PROLOGUE_INSTRUCTIONS = 32,
    MAX_PUSHED_WORDS = 255,
    MAX_FUNCTION_BYTES = 1 << 20,
    DIRECT_CALL_BYTES = 5,
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
};

static const ZydisRegister argument_registers[] = {
    ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDX,
    ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,
};

static const ZydisRegister preserved_registers[] = {
    ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RBX, ZYDIS_REGISTER_R12,
    ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15,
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

/* The instructions of a prologue that could take the probe, in order of address. */
struct prologue {
    struct candidate {
        struct probe_point point;
        int merit;
    } candidates[MAX_PROLOGUE_INSTRUCTIONS];
    size_t count;
};

/* Each outweighs all that follow. */
enum merit {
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

static bool spoils_registers(const struct instruction *instruction, const struct probe_site *site)
{
    static const unsigned needed[] = {[CALLER_NONE] = 0, [CALLER_FRAME] = 0x3, [CALLER_ALL] = 0x3f};

    return writes_any(instruction, argument_registers, site->argument_mask) ||
           writes_any(instruction, preserved_registers, needed[site->registers]);
}

static bool is_move(const struct instruction *instruction, ZydisRegister to, ZydisRegister from)
{
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
           instruction_has_register(instruction, 0, to) &&
           instruction_has_register(instruction, 1, from);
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

/* The kernel refuses some prefixes, and not every kernel puts a call on the shadow stack. */
static bool can_take_probe(const struct instruction *instruction)
{
    const ZydisInstructionAttributes refused = ZYDIS_ATTRIB_HAS_LOCK | ZYDIS_ATTRIB_HAS_SEGMENT;
    const ZydisDecodedInstruction *decoded = &instruction->decoded;

    if (decoded->meta.category == ZYDIS_CATEGORY_RET)
        return true;
    return decoded->meta.category != ZYDIS_CATEGORY_CALL &&
           decoded->mnemonic != ZYDIS_MNEMONIC_NOP && !(decoded->attributes & refused) &&
           (is_emulated(instruction) || !leaves_straight_line(instruction));
}

/* gdb breaks at the entry, or else just after `push rbp; mov rbp, rsp`. */
static struct prologue read_prologue(struct decoder *decoder, const struct probe_site *site)
{
    struct instruction instruction = {.next = site->function.start};
    struct prologue prologue = {.candidates[0].point.address = instruction.next, .count = 1};
    struct probe_point point = {0};
    bool is_shared = true;
    bool saved_bp_first = false;
    bool null_tested = false;
    int past_null = 0;

    for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && instruction.next < site->function.end; i++) {
        int64_t growth = 0;

        if (!decoder_read(decoder, instruction.next, &instruction))
            break;
        point.address = instruction.address;
        if (i == 0 || can_take_probe(&instruction))
            prologue.candidates[i ? prologue.count++ : 0] = (struct candidate){
                point, (is_shared ? 0 : UNSHARED) + (is_emulated(&instruction) ? EMULATED : 0) +
                           past_null};
        is_shared = saved_bp_first && point.pushed_words == 1 &&
                    is_move(&instruction, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP);
        if (site->skips_null && null_tested && instruction.decoded.mnemonic == ZYDIS_MNEMONIC_JZ)
            past_null = PAST_NULL;
        else if (is_shared && site->registers != CALLER_ALL)
            point.has_frame = true;
        else if (leaves_straight_line(&instruction) || spoils_registers(&instruction, site) ||
                 (instruction_writes(&instruction, ZYDIS_REGISTER_RSP) &&
                  !instruction_stack_growth(&instruction, &growth)))
            break;
        if (growth < 0 || growth % 8 || point.pushed_words + growth / 8 > MAX_PUSHED_WORDS)
            break;
        saved_bp_first |= !point.pushed_words &&
                          instruction.decoded.mnemonic == ZYDIS_MNEMONIC_PUSH &&
                          instruction_has_register(&instruction, 0, ZYDIS_REGISTER_RBP);
        point.pushed_words += (unsigned)(growth / 8);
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

static void cut_at_own_branches(struct decoder *decoder, struct address_range function,
                                struct prologue *prologue)
{
    struct instruction instruction = {.next = function.start};

    while (prologue->count > 1 && instruction.next < function.end) {
        bool is_known = function.end - function.start <= MAX_FUNCTION_BYTES &&
                        decoder_read(decoder, instruction.next, &instruction) &&
                        (instruction.decoded.meta.category != ZYDIS_CATEGORY_UNCOND_BR ||
                         instruction_target(&instruction) || instruction_slot(&instruction));

        cut_at(prologue, is_known ? instruction_target(&instruction) : function.start + 1);
    }
}

typedef VECTOR(struct prologue) prologue_list;

/* A function's cold part, or hand-written code, can branch into it from anywhere in the object. */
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

void probe_sites_choose(const struct object *object, struct probe_site *sites, size_t count)
{
    struct decoder decoder = {.object = object};
    struct address_range all = {UINT64_MAX, 0};
    prologue_list prologues = {0};

    for (size_t i = 0; i < count; i++) {
        struct prologue prologue = read_prologue(&decoder, &sites[i]);

        cut_at_own_branches(&decoder, sites[i].function, &prologue);
        if (prologue.count > 1)
            all = (struct address_range){
                MIN(all.start, sites[i].function.start),
                MAX(all.end, prologue.candidates[prologue.count - 1].point.address + 1)};
        vector_push(&prologues, prologue);
    }
    if (all.end)
        distant_branches_visit(object, all, cut_at_distant_branch, &prologues);
    for (size_t i = 0; i < count; i++) {
        struct prologue *prologue = &prologues.items[i];

        qsort(prologue->candidates, prologue->count, sizeof(struct candidate), compare_candidates);
        sites[i].point_count = MIN(prologue->count, (size_t)PROBE_SITE_MAX_POINTS);
        for (size_t point = 0; point < sites[i].point_count; point++)
            sites[i].points[point] = prologue->candidates[point].point;
    }
    vector_free(&prologues);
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
    struct decoder decoder = {.object = object};
    struct instruction call;

    return decoder_read(&decoder, return_address - DIRECT_CALL_BYTES, &call) &&
           call.decoded.meta.category == ZYDIS_CATEGORY_CALL && call.next == return_address &&
           instruction_target(&call) == target;
}

#include "arch/exit_points.h"

#include "arch/probe_fields.h"
#include "arch/x86_64/decoder.h"

enum {
    MAX_TAIL_INSTRUCTIONS = 48,
    /*
     * A point's `condition` is this bit, together with the four bits that a jcc has in its opcode.
     */
    ON_CONDITION = 16,
    /* The places of rax and rdi in the table below. */
    RESULT_REGISTER = 10,
    FIRST_ARGUMENT_REGISTER = 14,
};

/* A point's `result` is an index into this table, which has the order of the kernel's pt_regs. */
static const ZydisRegister registers[] = {
    ZYDIS_REGISTER_R15, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R12,
    ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RBX, ZYDIS_REGISTER_R11, ZYDIS_REGISTER_R10,
    ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RCX,
    ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI,
};

_Static_assert(ARRAY_LENGTH(registers) <= PROBE_NO_RESULT, "each register has its own number");

static bool follow_result(const struct instruction *instruction, struct exit_point *point)
{
    if (!instruction_writes(instruction, registers[point->result]))
        return true;
    for (size_t i = 0; i < ARRAY_LENGTH(registers); i++) {
        if (instruction_is_move(instruction, registers[point->result], registers[i])) {
            point->result = (unsigned)i;
            return true;
        }
    }
    return false;
}

static bool follow_stack(const struct instruction *instruction, struct exit_point *point)
{
    int64_t amount;

    if (point->has_frame)
        return !instruction_writes(instruction, ZYDIS_REGISTER_RBP);
    if (!instruction_writes(instruction, ZYDIS_REGISTER_RSP))
        return true;
    if (instruction_stack_growth(instruction, &amount)) {
        point->pushed_words += (unsigned)(-amount / 8);
        return amount < 0 && amount % 8 == 0 && -amount / 8 <= PROBE_MAX_PUSHED_WORDS &&
               point->pushed_words <= PROBE_MAX_PUSHED_WORDS;
    }

    /* In a usual frame, the return address lies one word above where rbp points. */
    int64_t words = point->pushed_words + (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_LEAVE);
    point->has_frame = true;
    point->pushed_words = 0;
    return instruction_restores_sp_from_bp(instruction, &amount) && amount + words * 8 == 8;
}

/* Turns the point after an instruction into the one before it. */
static bool step_back(const struct instruction *instruction, struct exit_point *point)
{
    point->address = instruction->address;
    return !instruction_leaves_straight_line(instruction) && follow_result(instruction, point) &&
           follow_stack(instruction, point);
}

/* `point` is at the instruction that the branch leads to. */
static struct exit_point at_branch(const struct instruction *branch, struct exit_point point)
{
    bool is_taken = instruction_target(branch) == point.address;

    /* The opcode's low bits are its condition, and the lowest of them negates it. */
    if (branch->decoded.meta.category == ZYDIS_CATEGORY_COND_BR &&
        instruction_target(branch) != branch->next)
        point.condition = ON_CONDITION | ((branch->decoded.opcode & 0xf) ^ !is_taken);
    point.address = branch->address;
    return point;
}

void exit_points_add_copy(uint64_t address, exit_point_list *points)
{
    vector_push(points, (struct exit_point){address, .result = FIRST_ARGUMENT_REGISTER});
}

void exit_points_find_reentries(struct machine_code code, const struct flow_graph *graph,
                                uint64_t entry, exit_point_list *points)
{
    struct code_reader reader = {.code = code};
    struct instruction jump;

    VECTOR_FOR_EACH(step, &graph->steps) {
        if (step->to == entry && step->from && decoder_read(&reader, step->from, &jump) &&
            instruction_target(&jump) == entry)
            vector_push(points,
                        at_branch(&jump, (struct exit_point){.address = entry, .reenters = true}));
    }
}

enum way {
    WAYS_COVERED, /* only branches lead here */
    WAY_FROM_ABOVE,
    WAY_UNKNOWN,
};

/*
 * Adds a point at each branch that leads to `point`, and finds the instruction that runs into it.
 */
static enum way cover_branches(struct code_reader *reader, const struct flow_graph *graph,
                               struct exit_point point, exit_point_list *branches,
                               struct instruction *above)
{
    enum way way = WAYS_COVERED;

    VECTOR_FOR_EACH(step, &graph->steps) {
        struct instruction from;

        if (step->to != point.address)
            continue;
        if (!step->from || !decoder_read(reader, step->from, &from))
            return WAY_UNKNOWN;

        ZydisInstructionCategory category = from.decoded.meta.category;
        if (category != ZYDIS_CATEGORY_COND_BR && category != ZYDIS_CATEGORY_UNCOND_BR) {
            if (way == WAY_FROM_ABOVE)
                return WAY_UNKNOWN;
            way = WAY_FROM_ABOVE;
            *above = from;
        } else if (instruction_is_emulated(&from)) {
            vector_push(branches, at_branch(&from, point));
        } else {
            return WAY_UNKNOWN;
        }
    }
    return way;
}

/*
 * Goes back from the `ret` along the straight line. If that begins at a branch, every way is
 * covered. Otherwise one probe is still single-stepped, but above the places where other ways join.
 */
void exit_points_cover(struct machine_code code, const struct flow_graph *graph, uint64_t address,
                       size_t most, exit_point_list *points)
{
    struct code_reader reader = {.code = code};
    struct exit_point point = {address, .result = RESULT_REGISTER};
    struct exit_point stepped = point;
    exit_point_list branches = {0};
    size_t below_stepped = 0;
    enum way way = WAY_UNKNOWN;

    for (int i = 0; !graph->has_unknown_steps && i < MAX_TAIL_INSTRUCTIONS; i++) {
        struct instruction above;

        way = cover_branches(&reader, graph, point, &branches, &above);
        if (way != WAY_FROM_ABOVE || branches.count >= most || !step_back(&above, &point))
            break;
        if (branches.count > below_stepped && instruction_can_take_probe(&above)) {
            stepped = point;
            below_stepped = branches.count;
        }
    }

    bool is_covered = way == WAYS_COVERED && branches.count && branches.count <= most;
    vector_append(points, branches.items, is_covered ? branches.count : below_stepped);
    if (!is_covered)
        vector_push(points, stepped);
    vector_free(&branches);
}

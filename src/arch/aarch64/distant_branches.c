#include "arch/distant_branches.h"

#include "arch/aarch64/decoder.h"

enum {
    PAGE_MASK = 0xfff, /* of the pages that adrp counts in */
};

struct search {
    struct span targets;
    branch_visitor *visitor;
    void *context;
};

static void find_branches(void *context, uint64_t address, const uint8_t *bytes, size_t size)
{
    const struct search *search = context;

    for (size_t at = 0; at + INSTRUCTION_BYTES <= size; at += INSTRUCTION_BYTES) {
        uint32_t bits = code_at(bytes + at);

        /* Only the group of the branches is worth decoding. */
        if ((bits & 0x1c000000) != 0x14000000)
            continue;

        struct instruction branch = decoder_decode_flow(bits, address + at);
        if (branch.target && span_holds(search->targets, branch.target))
            search->visitor(search->context, branch.address, branch.target);
    }
}

void distant_branches_visit(struct machine_code code, struct span targets, branch_visitor *visitor,
                            void *context)
{
    machine_code_search(code, find_branches, &(struct search){targets, visitor, context});
}

struct way_search {
    const struct way_request *request;
    uint64_t pages[SP + 1]; /* that the latest adrp has put into each register */
    bool is_found;
};

/* What the instruction leads to or takes the address of, or 0. */
static uint64_t address_in(struct way_search *ways, const struct instruction *instruction)
{
    const uint32_t bits = instruction->bits;

    if ((bits & 0xffc00000) == 0x91000000) /* add, with a constant */
        return ways->pages[bits >> 5 & REGISTER_MASK] + (bits >> 10 & PAGE_MASK);
    if (instruction->kind != KIND_ADDRESS || !(bits >> 31))
        return instruction->target;
    ways->pages[bits & REGISTER_MASK] = instruction->target;
    return 0;
}

static void find_ways(void *context, uint64_t address, const uint8_t *bytes, size_t size)
{
    struct way_search *ways = context;
    const struct way_request *request = ways->request;
    const struct span range = {request->targets.items[0].start,
                               vector_last(&request->targets)->end};

    for (size_t at = 0; at + 8 <= size && !ways->is_found; at += INSTRUCTION_BYTES) {
        struct instruction instruction = decoder_decode_flow(code_at(bytes + at), address + at);
        uint64_t targets[] = {address_in(ways, &instruction), 0};

        if (instruction.address % 8 == 0)
            memcpy(&targets[1], bytes + at, sizeof(targets[1]));
        for (size_t i = 0; i < ARRAY_LENGTH(targets); i++)
            ways->is_found |= span_holds(range, targets[i]) &&
                              way_request_counts(request, instruction.address, targets[i]);
    }
}

bool distant_branches_find_any_way(struct machine_code code, const struct way_request *request)
{
    struct way_search ways = {.request = request};

    machine_code_search(code, find_ways, &ways);
    return ways.is_found;
}

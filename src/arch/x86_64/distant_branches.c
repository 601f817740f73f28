#include "arch/distant_branches.h"

#include "arch/instruction_flow.h"
#include "arch/x86_64/assembler.h"

enum {
    OPCODE_SHORT_JUMP = 0xeb,
    OPCODE_ESCAPE = 0x0f,
    MAX_DOUBTS = 1000, /* bytes that only look like a short jump; any more count as one */
};

struct search {
    struct span targets;
    branch_visitor *visitor;
    void *context;
};

static void consider(const struct search *search, uint64_t from, uint64_t target)
{
    if (span_holds(search->targets, target))
        search->visitor(search->context, from, target);
}

static uint64_t four_bytes_at(const uint8_t *bytes)
{
    int32_t value;

    memcpy(&value, bytes, sizeof(value));
    return (uint64_t)(int64_t)value;
}

static void find_long_branches(void *search, uint64_t address, const uint8_t *bytes, size_t size)
{
    for (size_t at = 1; at + 5 <= size; at++) {
        bool is_conditional = bytes[at - 1] == OPCODE_ESCAPE && (bytes[at] & 0xf0) == 0x80;

        /* A call's opcode differs from a jump's only in the lowest bit. */
        if ((bytes[at] | 1) == OPCODE_NEAR_JUMP || is_conditional)
            consider(search, address + at - is_conditional,
                     address + at + 5 + four_bytes_at(bytes + at + 1));
    }
}

void distant_branches_visit(struct machine_code code, struct span targets, branch_visitor *visitor,
                            void *context)
{
    machine_code_search(code, find_long_branches, &(struct search){targets, visitor, context});
}

struct way_search {
    const struct way_request *request;
    struct code_reader reader;
    int doubts;
    bool is_found;
};

static void note_way(void *context, uint64_t from, uint64_t to)
{
    struct way_search *ways = context;

    ways->is_found |= way_request_counts(ways->request, from, to);
}

static void find_ways(void *context, uint64_t address, const uint8_t *bytes, size_t size)
{
    struct search *search = context;
    struct way_search *ways = search->context;
    const struct way_request *request = ways->request;

    find_long_branches(search, address, bytes, size);
    for (size_t at = 0; at + 8 <= size && !ways->is_found; at++) {
        uint64_t here = address + at;
        uint64_t nearby = here + 2 + (uint64_t)(int8_t)bytes[at + 1];

        if (request->has_fixed_addresses || (here % 8 == 0 && !four_bytes_at(bytes + at + 4)))
            consider(search, here, four_bytes_at(bytes + at));
        if (bytes[at] == OPCODE_ADDRESS && (bytes[at + 1] & 0xc7) == 0x05)
            consider(search, here, here + 6 + four_bytes_at(bytes + at + 2));
        if (span_holds(search->targets, nearby) &&
            (bytes[at] == OPCODE_SHORT_JUMP || (bytes[at] & 0xf0) == 0x70) &&
            way_request_counts(request, here, nearby))
            ways->is_found |=
                ++ways->doubts > MAX_DOUBTS || instruction_flow_starts_at(&ways->reader, here);
    }
}

bool distant_branches_find_any_way(struct machine_code code, const struct way_request *request)
{
    struct way_search ways = {request, .reader.code = code};
    struct span range = {request->targets.items[0].start, vector_last(&request->targets)->end};

    machine_code_search(code, find_ways, &(struct search){range, note_way, &ways});
    return ways.is_found;
}

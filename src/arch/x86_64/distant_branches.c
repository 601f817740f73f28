#include "arch/distant_branches.h"

#include "arch/instruction_flow.h"

enum {
    CHUNK_BYTES = 1 << 20,
    CHUNK_OVERLAP = 16, /* so that nothing that is sought is split */
    OPCODE_JUMP = 0xe9, /* a call's opcode differs only in the lowest bit */
    OPCODE_SHORT_JUMP = 0xeb,
    OPCODE_ESCAPE = 0x0f,
    OPCODE_LEA = 0x8d,
    /* Only a program that cannot be moved has addresses as constants, and it starts here. */
    LOWEST_FIXED_ADDRESS = 0x400000,
};

struct search {
    struct code_reader reader;
    struct span targets;
    branch_visitor *visitor;
    void *context;
};

typedef void chunk_searcher(struct search *search, uint64_t address, const uint8_t *bytes,
                            size_t size);

static void search_chunks(struct search *search, chunk_searcher *searcher)
{
    struct machine_code code = search->reader.code;
    AUTO_FREE uint8_t *bytes = memory_resize(NULL, 1, CHUNK_BYTES);

    VECTOR_FOR_EACH(segment, code.segments) {
        for (uint64_t done = 0; done < segment->size; done += CHUNK_BYTES - CHUNK_OVERLAP) {
            uint64_t address = segment->address + done;

            searcher(search, address, bytes, machine_code_read(code, address, bytes, CHUNK_BYTES));
        }
    }
}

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

static void find_long_branches(struct search *search, uint64_t address, const uint8_t *bytes,
                               size_t size)
{
    for (size_t at = 1; at + 5 <= size; at++) {
        bool is_conditional = bytes[at - 1] == OPCODE_ESCAPE && (bytes[at] & 0xf0) == 0x80;

        if ((bytes[at] | 1) == OPCODE_JUMP || is_conditional)
            consider(search, address + at - is_conditional,
                     address + at + 5 + four_bytes_at(bytes + at + 1));
    }
}

void distant_branches_visit(struct machine_code code, struct span targets, branch_visitor *visitor,
                            void *context)
{
    search_chunks(&(struct search){{.code = code}, targets, visitor, context}, find_long_branches);
}

static void find_other_ways(struct search *search, uint64_t address, const uint8_t *bytes,
                            size_t size)
{
    for (size_t at = 0; at + 8 <= size; at++) {
        uint64_t here = address + at;
        uint64_t value = four_bytes_at(bytes + at);
        uint64_t nearby = here + 2 + (uint64_t)(int8_t)bytes[at + 1];

        if (value >= LOWEST_FIXED_ADDRESS || (here % 8 == 0 && !four_bytes_at(bytes + at + 4)))
            consider(search, here, value);
        if (bytes[at] == OPCODE_LEA && (bytes[at + 1] & 0xc7) == 0x05)
            consider(search, here, here + 6 + four_bytes_at(bytes + at + 2));
        if ((bytes[at] == OPCODE_SHORT_JUMP || (bytes[at] & 0xf0) == 0x70) &&
            span_holds(search->targets, nearby) &&
            instruction_flow_starts_at(&search->reader, here))
            consider(search, here, nearby);
    }
}

void distant_branches_visit_other_ways(struct machine_code code, struct span targets,
                                       branch_visitor *visitor, void *context)
{
    search_chunks(&(struct search){{.code = code}, targets, visitor, context}, find_other_ways);
}

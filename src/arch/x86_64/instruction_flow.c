#include "arch/instruction_flow.h"

#include <elf.h>
#include <sys/param.h>

#include "arch/x86_64/decoder.h"

enum {
    SHORTEST_CALL_BYTES = 2,
    DIRECT_CALL_BYTES = 5,
    LONGEST_CALL_BYTES = 7, /* without prefixes */
    SHORTEST_LEAD = 128,
    LEADS = 8,
};

bool instruction_flow_knows_machine(unsigned elf_machine)
{
    return elf_machine == EM_X86_64;
}

static enum flow_kind kind_of(const struct instruction *instruction)
{
    switch (instruction->decoded.meta.category) {
    case ZYDIS_CATEGORY_UNCOND_BR:
        return FLOW_JUMP;
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    default:
        return instruction_traps(instruction) ? FLOW_TRAP : FLOW_STRAIGHT;
    }
}

static struct instruction_flow flow_of(const struct instruction *instruction)
{
    return (struct instruction_flow){kind_of(instruction), instruction->address, instruction->next,
                                     instruction_target(instruction),
                                     instruction_slot(instruction)};
}

bool instruction_flow_read(struct code_reader *reader, uint64_t address,
                           struct instruction_flow *flow)
{
    struct instruction instruction;

    if (!decoder_read(reader, address, &instruction))
        return false;
    *flow = flow_of(&instruction);
    return true;
}

bool instruction_flow_read_thunk(struct code_reader *reader, uint64_t address,
                                 struct instruction_flow *jump)
{
    struct instruction first;

    if (!decoder_read(reader, address, &first))
        return false;
    if (first.decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
        !decoder_read(reader, first.next, &first))
        return false;
    *jump = flow_of(&first);
    return jump->kind == FLOW_JUMP;
}

/*
 * Decoding from a wrong byte falls into step with the real instructions within a few of them. So an
 * address starts one if decoding arrives there from each of several bytes some way before it.
 */
bool instruction_flow_starts_at(struct code_reader *reader, uint64_t address)
{
    const struct segment *segment = machine_code_segment_at(reader->code, address);

    for (uint64_t lead = SHORTEST_LEAD; lead < SHORTEST_LEAD + LEADS; lead++) {
        struct instruction instruction;
        uint64_t at = address - MIN(lead, address - segment->address);

        while (at < address)
            at = decoder_read(reader, at, &instruction) ? instruction.next : at + 1;
        if (at != address)
            return false;
    }
    return true;
}

/* A byte before the call may look like a prefix, which does not change where it leads. */
bool instruction_flow_read_call_before(struct code_reader *reader, uint64_t return_address,
                                       struct instruction_flow *call)
{
    struct instruction_flow reading;
    bool is_found = false;

    for (uint64_t length = LONGEST_CALL_BYTES; length >= SHORTEST_CALL_BYTES; length--) {
        if (!instruction_flow_read(reader, return_address - length, &reading) ||
            reading.kind != FLOW_CALL || reading.next != return_address)
            continue;
        if (is_found && (reading.target != call->target || reading.slot != call->slot))
            return false;
        *call = reading;
        is_found = true;
    }
    return is_found;
}

bool instruction_flow_is_direct_call(struct machine_code code, uint64_t return_address,
                                     uint64_t target)
{
    struct code_reader reader = {.code = code};
    struct instruction_flow call;

    return instruction_flow_read(&reader, return_address - DIRECT_CALL_BYTES, &call) &&
           call.kind == FLOW_CALL && call.next == return_address && call.target == target;
}

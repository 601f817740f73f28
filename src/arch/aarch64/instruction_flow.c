#include "arch/instruction_flow.h"

#include <elf.h>

#include "arch/aarch64/decoder.h"

enum {
    MAX_THUNK_INSTRUCTIONS = 6
};

#define CODE_CHECK_X17 0xd503219fU /* autia1716; autib1716 has one more bit */

bool instruction_flow_knows_machine(unsigned elf_machine)
{
    return elf_machine == EM_AARCH64;
}

/*
 * The word that a PLT entry has loaded for its jump, or 0. It is `adrp x16`, `ldr x17`, `add x16`,
 * perhaps a check of the signature, and `br x17`.
 */
static uint64_t find_slot(struct code_reader *reader, const struct instruction *jump)
{
    struct instruction page;
    struct instruction load;
    uint64_t end = jump->address;

    if (jump->kind != KIND_JUMP || jump->base != OTHER_SCRATCH)
        return 0;
    if (decoder_read_flow(reader, end - INSTRUCTION_BYTES, &load) &&
        (load.bits & ~0x40U) == CODE_CHECK_X17)
        end = load.address;
    return decoder_read_flow(reader, end - 3 * (uint64_t)INSTRUCTION_BYTES, &page) &&
                   page.kind == KIND_ADDRESS && page.registers[0] == SCRATCH &&
                   decoder_read(reader, page.next, &load) && load.kind == KIND_LOADS &&
                   load.base == SCRATCH && load.registers[0] == OTHER_SCRATCH
               ? page.target + (uint64_t)load.offset
               : 0;
}

bool instruction_flow_read(struct code_reader *reader, uint64_t address,
                           struct instruction_flow *flow)
{
    static const enum flow_kind kinds[] = {[KIND_JUMP] = FLOW_JUMP,
                                           [KIND_BRANCH] = FLOW_BRANCH,
                                           [KIND_CALL] = FLOW_CALL,
                                           [KIND_RETURN] = FLOW_RETURN,
                                           [KIND_TRAP] = FLOW_TRAP};
    struct instruction instruction;

    if (!decoder_read_flow(reader, address, &instruction))
        return false;
    *flow = (struct instruction_flow){kinds[instruction.kind], address, instruction.next,
                                      instruction.kind >= KIND_JUMP ? instruction.target : 0,
                                      find_slot(reader, &instruction)};
    return true;
}

bool instruction_flow_read_thunk(struct code_reader *reader, uint64_t address,
                                 struct instruction_flow *jump)
{
    struct instruction first;

    if (!decoder_read_flow(reader, address, &first) ||
        (first.kind == KIND_LANDING_PAD && !decoder_read_flow(reader, first.next, &first)) ||
        !instruction_flow_read(reader, first.address, jump))
        return false;
    if (first.kind != KIND_ADDRESS || first.registers[0] != SCRATCH)
        return jump->kind == FLOW_JUMP;
    for (int i = 1; i < MAX_THUNK_INSTRUCTIONS && jump->kind == FLOW_STRAIGHT; i++) {
        if (!instruction_flow_read(reader, jump->next, jump))
            return false;
    }
    return jump->slot != 0;
}

bool instruction_flow_starts_at(struct code_reader *reader, uint64_t address)
{
    struct instruction instruction;

    return decoder_read_flow(reader, address, &instruction);
}

bool instruction_flow_read_call_before(struct code_reader *reader, uint64_t return_address,
                                       struct instruction_flow *call)
{
    return instruction_flow_read(reader, return_address - INSTRUCTION_BYTES, call) &&
           call->kind == FLOW_CALL;
}

bool instruction_flow_is_direct_call(struct machine_code code, uint64_t return_address,
                                     uint64_t target)
{
    struct code_reader reader = {.code = code};
    struct instruction_flow call;

    return instruction_flow_read_call_before(&reader, return_address, &call) &&
           call.target == target;
}

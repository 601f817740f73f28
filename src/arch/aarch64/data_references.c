#include "arch/data_references.h"

#include "arch/aarch64/decoder.h"

enum {
    MAX_INSTRUCTIONS = 32
};

/* What each register is known to point to. One that is all zeros is unknown. */
struct pointers {
    struct data_reference in[SP + 1];
};

static void follow(struct pointers *pointers, const struct instruction *instruction,
                   data_references *found)
{
    const enum instruction_kind kind = instruction->kind;
    struct data_reference used = {0};
    struct data_reference result = {0};

    if (kind >= KIND_ADDS && kind <= KIND_STORES && instruction->base != NO_REGISTER)
        used = pointers->in[instruction->base];
    if (used.slot || used.offset) {
        used.offset += (uint64_t)instruction->offset;
        vector_push(found, used);
        if (kind != KIND_ADDS && instruction->registers[1] != NO_REGISTER)
            vector_push(found, (struct data_reference){used.slot, used.offset + 8});
    }
    if (kind == KIND_ADDRESS)
        result.offset = instruction->target;
    else if (kind == KIND_ADDS)
        result = used;
    else if (kind == KIND_LOADS && !used.slot)
        result.slot = used.offset;
    for (int number = 0; number <= SP; number++) {
        if (instruction->writes & bit_of_register(number))
            pointers->in[number] =
                number == instruction->registers[0] ? result : (struct data_reference){0};
    }
}

data_references data_references_find(struct machine_code code, struct span function)
{
    struct code_reader reader = {.code = code};
    struct instruction instruction;
    struct pointers pointers = {0};
    data_references found = {0};

    for (uint64_t address = function.start;
         address < function.end &&
         address - function.start < (uint64_t)MAX_INSTRUCTIONS * INSTRUCTION_BYTES &&
         decoder_read(&reader, address, &instruction);
         address = instruction.next)
        follow(&pointers, &instruction, &found);
    return found;
}

struct data_reference data_references_find_result(struct machine_code code, struct span function)
{
    struct code_reader reader = {.code = code};
    struct instruction instruction = {.next = function.start};
    struct pointers pointers = {0};
    data_references found = {0};

    for (int i = 0; i < MAX_INSTRUCTIONS && instruction.kind < KIND_SYSTEM_CALL &&
                    decoder_read(&reader, instruction.next, &instruction);
         i++)
        follow(&pointers, &instruction, &found);
    vector_free(&found);
    return instruction.kind == KIND_RETURN ? pointers.in[0] : (struct data_reference){0};
}

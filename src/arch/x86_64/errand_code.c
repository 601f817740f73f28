#include "arch/errand_code.h"

#include <sys/syscall.h>
#include <sys/user.h>

#include "arch/x86_64/assembler.h"

enum {
    CODE_SEGMENT_64 = 0x33,
    TRAP_FLAG = 0x100,
    SYSCALL = 0x050f,
    SYSCALL_BYTES = 2,
    JUMP_THROUGH_NEXT_WORD = 0x25ff,

    /* The kernel's results that ask for a call to be made again. */
    RESTART_FIRST = 512,
    RESTART_LAST = 514,
    RESTART_FROM_BLOCK = 516,
};

static struct user_regs_struct by_name(const struct general_registers *registers)
{
    struct user_regs_struct named;

    memcpy(&named, registers, sizeof(named));
    return named;
}

static struct general_registers as_words(const struct user_regs_struct *named)
{
    struct general_registers registers;

    memcpy(&registers, named, sizeof(registers));
    return registers;
}

static void make_call(struct assembler *code, const struct errand_instruction *call)
{
    static const int places[ARCH_ARGUMENT_REGISTERS] = {RDI, RSI, RDX, R10, R8, R9};

    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        if (call->file_mask >> i & 1)
            assemble(code, WIDE | OPCODE_LOAD, places[i], in_register(RBX));
        else
            assemble_constant(code, places[i], call->arguments[i]);
    }
    assemble_constant(code, RAX, (uint64_t)call->number);
    assemble_number(code, SYSCALL, SYSCALL_BYTES);
    if (call->opens_file)
        assemble(code, WIDE | OPCODE_LOAD, RBX, in_register(RAX));
}

bool errand_code_reaches(uint64_t address ARCH_UNUSED, uint64_t pc ARCH_UNUSED)
{
    return true;
}

struct errand_code errand_code_write(const struct errand_instruction *calls, size_t count,
                                     const struct general_registers *resumed,
                                     struct errand_place place)
{
    const struct user_regs_struct named = by_name(resumed);
    const struct {
        int number;
        uint64_t value;
    } changed[] = {{RAX, named.rax}, {RCX, named.rcx}, {RDX, named.rdx}, {RBX, named.rbx},
                   {RSI, named.rsi}, {RDI, named.rdi}, {R8, named.r8},   {R9, named.r9},
                   {R10, named.r10}, {R11, named.r11}};
    struct assembler code = {0};

    for (size_t i = 0; i < count; i++)
        make_call(&code, &calls[i]);

    size_t calls_end = code.bytes.count;
    for (size_t i = 0; i < ARRAY_LENGTH(changed); i++)
        assemble_constant(&code, changed[i].number, changed[i].value);
    assemble_number(&code, JUMP_THROUGH_NEXT_WORD, 2 + sizeof(int32_t));
    assemble_number(&code, named.rip, sizeof(named.rip));
    return (struct errand_code){code.bytes, place.address + calls_end, 0};
}

bool errand_code_suits(const struct general_registers *registers)
{
    const struct user_regs_struct named = by_name(registers);

    return named.cs == CODE_SEGMENT_64 && !(named.eflags & TRAP_FLAG);
}

bool errand_code_was_waiting(const struct general_registers *stopped)
{
    const struct user_regs_struct named = by_name(stopped);
    uint64_t failure = -named.rax;

    return (int64_t)named.orig_rax >= 0 &&
           ((failure >= RESTART_FIRST && failure <= RESTART_LAST) || failure == RESTART_FROM_BLOCK);
}

struct general_registers errand_code_resumed(const struct general_registers *stopped,
                                             bool was_interrupted ARCH_UNUSED)
{
    struct user_regs_struct named = by_name(stopped);

    if (errand_code_was_waiting(stopped)) {
        named.rax = -named.rax == RESTART_FROM_BLOCK ? SYS_restart_syscall : named.orig_rax;
        named.rip -= SYSCALL_BYTES;
    }
    named.orig_rax = UINT64_MAX;
    return as_words(&named);
}

struct general_registers errand_code_interrupted(const struct general_registers *resumed)
{
    return *resumed;
}

struct general_registers
errand_code_turned_back(const struct general_registers *stopped,
                        const struct general_registers *present ARCH_UNUSED)
{
    return *stopped;
}

struct general_registers errand_code_aimed(const struct general_registers *resumed,
                                           uint64_t address)
{
    struct user_regs_struct named = by_name(resumed);

    named.rip = address;
    return as_words(&named);
}

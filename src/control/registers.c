#include "control/registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

/*
 * For a thread that runs 32-bit code inside a 64-bit program, as under Wine, the register set has
 * another layout. The older requests always use the native one, but not every processor has them.
 */
static bool move(uint32_t tid, struct general_registers *registers, bool is_write)
{
#ifdef PT_GETREGS
    return ptrace(is_write ? PTRACE_SETREGS : PTRACE_GETREGS, tid, 0, registers) == 0;
#else
    struct iovec place = {registers, sizeof(*registers)};

    return ptrace(is_write ? PTRACE_SETREGSET : PTRACE_GETREGSET, tid, NT_PRSTATUS, &place) == 0;
#endif
}

bool registers_read(uint32_t tid, struct general_registers *registers)
{
    return move(tid, registers, false);
}

bool registers_write(uint32_t tid, const struct general_registers *registers)
{
    struct general_registers copy = *registers;

    return move(tid, &copy, true);
}

void registers_hide_interruption(uint32_t tid)
{
    struct general_registers registers;

    if (registers_read(tid, &registers) && arch_restart_interrupted_call(&registers))
        registers_write(tid, &registers);
}

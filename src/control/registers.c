#include "control/registers.h"

#include <elf.h>
#include <limits.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "control/seccomp_filters.h"
#include "proc/procfs.h"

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

/* A filter that lists a program's own calls can lack the one that only the kernel makes. */
static bool may_make_restart_call(uint32_t tid)
{
    seccomp_filters filters = {0};
    struct proc_status status;
    bool may =
        (proc_read_status(tid, &status) && !status.seccomp_mode) ||
        (seccomp_filters_read(tid, &filters) &&
         seccomp_filters_allow(
             &filters, &(struct seccomp_question){SYS_restart_syscall, .unknown_mask = UINT_MAX}));

    seccomp_filters_free(&filters);
    return may;
}

void registers_hide_interruption(uint32_t tid)
{
    struct general_registers registers;

    if (registers_read(tid, &registers) &&
        (arch_restart_interrupted_call(&registers) ||
         (arch_avoid_restart_call(&registers) && !may_make_restart_call(tid))))
        registers_write(tid, &registers);
}

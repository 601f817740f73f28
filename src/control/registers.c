#include "control/registers.h"

#include <limits.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "arch/errand_code.h"
#include "control/seccomp_filters.h"

enum {
    EPOLL_MASK_ARGUMENT = 4
};

/* Returns how many bytes were moved. */
static size_t move_set(uint32_t tid, unsigned set, void *bytes, size_t size, bool is_write)
{
    struct iovec place = {bytes, size};

    return ptrace(is_write ? PTRACE_SETREGSET : PTRACE_GETREGSET, tid, (long)set, &place) == 0
               ? place.iov_len
               : 0;
}

/*
 * For a thread that runs 32-bit code inside a 64-bit program, as under Wine, the register set has
 * another layout. The older requests always use the native one, but not every processor has them.
 */
static bool move(uint32_t tid, struct general_registers *registers, bool is_write)
{
#ifdef PT_GETREGS
    return ptrace(is_write ? PTRACE_SETREGS : PTRACE_GETREGS, tid, 0, registers) == 0;
#else
    const size_t size = ARCH_STATUS_WORDS * sizeof(registers->words[0]);

    return move_set(tid, NT_PRSTATUS, registers, size, is_write) == size;
#endif
}

bool registers_read(uint32_t tid, struct general_registers *registers)
{
    *registers = (struct general_registers){0};
    if (!move(tid, registers, false))
        return false;
    if (ARCH_THREAD_POINTER_SET != 0)
        move_set(tid, ARCH_THREAD_POINTER_SET, registers->words + ARCH_STATUS_WORDS,
                 sizeof(uint64_t), false);
    if (ARCH_CALL_NUMBER_SET != 0) {
        uint64_t before = arch_thread_place(registers).position.pc - sizeof(uint32_t);

        arch_note_call(registers, (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, before, 0));
    }
    return true;
}

bool registers_write(uint32_t tid, const struct general_registers *registers)
{
    struct general_registers copy = *registers;

    return move(tid, &copy, true);
}

bool registers_write_outside_call(uint32_t tid, const struct general_registers *registers)
{
    int none = -1;

    return (ARCH_CALL_NUMBER_SET == 0 ||
            move_set(tid, ARCH_CALL_NUMBER_SET, &none, sizeof(none), true)) &&
           registers_write(tid, registers);
}

size_t registers_read_set(uint32_t tid, unsigned set, uint64_t *words)
{
    return move_set(tid, set, words, ARCH_MAX_VECTOR_WORDS * sizeof(*words), false) /
           sizeof(*words);
}

bool registers_are_fragile(uint32_t tid)
{
    static const unsigned sets[] = {ARCH_FRAGILE_SETS};
    uint64_t words[ARCH_MAX_VECTOR_WORDS];

    for (size_t i = 0; i < ARRAY_LENGTH(sets) && sets[i]; i++) {
        if (arch_has_fragile_values(words, registers_read_set(tid, sets[i], words)))
            return true;
    }
    return false;
}

/*
 * A filter that lists a program's own calls can lack the one that only the kernel makes. One that
 * memtrace runs under as well is a container's, which is made for any program, and has it.
 */
static bool may_make_restart_call(uint32_t tid)
{
    seccomp_filters filters = {0};
    struct proc_status status;
    bool may =
        (proc_read_status(tid, &status) && !status.seccomp_mode) || seccomp_filters_are_own(tid) ||
        (seccomp_filters_read(tid, &filters) &&
         seccomp_filters_allow(
             &filters, &(struct seccomp_question){SYS_restart_syscall, .unknown_mask = UINT_MAX}));

    seccomp_filters_free(&filters);
    return may;
}

bool registers_can_hide_interruption(uint32_t tid, long call)
{
    return ARCH_CALL_NUMBER_SET == 0 ||
           (call != SYS_futex && call != SYS_nanosleep && call != SYS_clock_nanosleep) ||
           may_make_restart_call(tid);
}

bool registers_gather_evidence(uint32_t tid, struct call_evidence *evidence)
{
    struct proc_status status;
    struct proc_call call;

    if (ARCH_CALL_NUMBER_SET == 0)
        return true;
    if (!proc_read_status(tid, &status) || !proc_read_call(tid, &call))
        return false;
    *evidence = (struct call_evidence){.was_seen = true, .sleeps = status.sleeps, .call = call};
    return true;
}

/*
 * A signal that the thread has stopped for is no longer among the pending ones. One that is for the
 * whole process is taken to go to its first thread, as the kernel prefers, unless that blocks it.
 */
static bool is_handler_due(uint32_t tid)
{
    struct proc_status status;
    struct proc_status first;
    siginfo_t details;

    if (!proc_read_status(tid, &status) || !proc_read_status(status.tgid, &first) ||
        ptrace(PTRACE_GETSIGINFO, tid, 0, &details) != 0)
        return false;

    bool is_event = details.si_signo == SIGTRAP && details.si_code >= 0x80;
    uint64_t pending = tid == status.tgid ? status.pending_signals
                                          : status.own_pending_signals |
                                                (status.pending_signals & first.blocked_signals);
    uint64_t due = (pending & ~status.blocked_signals) |
                   (is_event ? 0 : UINT64_C(1) << (details.si_signo - 1));
    return due & status.caught_signals;
}

/* Stopping counts as one more sleep. After any other, it may be in another call. */
static bool is_call_that_was_seen(uint32_t tid, const struct general_registers *registers,
                                  const struct call_evidence *evidence)
{
    const uint64_t *others = evidence->call.arguments + 1;
    struct proc_status status;

    return evidence->was_seen && arch_thread_place(registers).call == evidence->call.number &&
           memcmp(registers->words + 1, others,
                  sizeof(evidence->call.arguments) - sizeof(*others)) == 0 &&
           proc_read_status(tid, &status) && status.sleeps == evidence->sleeps + 1;
}

/*
 * A process with one epoll instance can only have waited for that. A handler that has just returned
 * leaves the same registers as an interrupt does. To wait again then is as if its signal had come
 * just before the call, which a program allows for unless the call has a signal mask of its own.
 */
static bool restart_only_epoll(uint32_t tid, struct general_registers *registers)
{
    const long call = arch_thread_place(registers).call;
    struct general_registers trial = *registers;
    siginfo_t details;

    if ((call != SYS_epoll_pwait && call != SYS_epoll_pwait2) ||
        registers->words[EPOLL_MASK_ARGUMENT] || !arch_restart_interrupted_call(&trial, 0) ||
        ptrace(PTRACE_GETSIGINFO, tid, 0, &details) != 0 ||
        details.si_code != (SIGTRAP | PTRACE_EVENT_STOP << 8))
        return false;

    int poller = proc_find_only_epoll(tid);
    return poller >= 0 && arch_restart_interrupted_call(registers, (uint64_t)poller);
}

static bool is_stopped_by_job_control(uint32_t tid)
{
    siginfo_t details;

    return ptrace(PTRACE_GETSIGINFO, tid, 0, &details) == 0 &&
           details.si_code >> 8 == PTRACE_EVENT_STOP && details.si_signo != SIGTRAP;
}

/*
 * Here the kernel does not decide anew whether a handler interrupts the call, so this has to. What
 * job control has done to a call would have happened without memtrace, and stays.
 */
static bool settle_wound_call(uint32_t tid, struct general_registers *registers,
                              const struct call_evidence *evidence)
{
    if (is_stopped_by_job_control(tid))
        return false;

    bool is_changed = is_handler_due(tid)
                          ? evidence->was_wound && arch_fail_interrupted_call(registers)
                      : is_call_that_was_seen(tid, registers, evidence)
                          ? arch_restart_interrupted_call(registers, evidence->call.arguments[0])
                          : restart_only_epoll(tid, registers);
    struct general_registers failed = *registers;

    if (!arch_avoid_restart_call(&failed) || may_make_restart_call(tid))
        return is_changed;
    *registers = failed;
    return true;
}

static bool settle_shown_call(uint32_t tid, struct general_registers *registers)
{
    return arch_restart_interrupted_call(registers, 0) ||
           (arch_avoid_restart_call(registers) && !may_make_restart_call(tid));
}

bool registers_hide_interruption(uint32_t tid, const struct call_evidence *evidence)
{
    struct general_registers registers;

    return registers_read(tid, &registers) &&
           (ARCH_CALL_NUMBER_SET != 0 ? settle_wound_call(tid, &registers, evidence)
                                      : settle_shown_call(tid, &registers)) &&
           registers_write(tid, &registers);
}

bool registers_may_be_before_call(uint32_t tid, const struct call_evidence *evidence)
{
    struct general_registers registers;

    return ARCH_CALL_NUMBER_SET != 0 && registers_read(tid, &registers) &&
           errand_code_was_waiting(&registers) && !is_call_that_was_seen(tid, &registers, evidence);
}

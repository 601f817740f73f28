#include "control/errand_thread.h"

#include <linux/perf_event.h>
#include <linux/rseq.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <unistd.h>

#include "arch/errand_code.h"
#include "arch/system_calls.h"
#include "base/clock.h"
#include "control/registers.h"
#include "control/user_timer.h"
#include "proc/procfs.h"

/* glibc 2.34 does not name it. */
#ifndef PTRACE_GET_RSEQ_CONFIGURATION
#define PTRACE_GET_RSEQ_CONFIGURATION 0x420f
#endif

enum {
    MAX_CONSIDERED = 256,
    TRIES_PER_WAITER = 16,
    FIRST_POLL_NS = 20000,
    LOOK_NS = 500000, /* how often /proc is asked about a thread that has not stopped */
    /* On a crowded machine, a thread may wait long for its turn. */
    TIMER_PATIENCE_MS = 300,
    STOP_PATIENCE_MS = 2000,
};

/* The best comes first. */
enum fitness {
    FIT_COMPUTES,
    FIT_WAITS,
    FIT_WAITS_LONGER, /* its timeout may begin again */
    FIT_READS,        /* likewise, and it may return with what it has so far */
    FIT_RUNS,         /* it has no signal for the timer, and might be inside a system call */
    UNFIT,
};

static enum fitness fitness_of_call(const struct proc_call *call)
{
    /* clang-format off */
    static const long waits[] = {
        SYS_futex, SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall, SYS_ppoll, SYS_pselect6,
        SYS_rt_sigsuspend, SYS_wait4, SYS_waitid, SYS_flock, ARCH_WAITING_CALLS,
    };
    /* clang-format on */

    switch (call->number) {
    case ARCH_EPOLL_CALL:
    case SYS_epoll_pwait:
        return (int)call->arguments[3] < 0 ? FIT_WAITS : FIT_WAITS_LONGER;
    case SYS_epoll_pwait2:
        return call->arguments[3] ? FIT_WAITS_LONGER : FIT_WAITS;
    case SYS_rt_sigtimedwait:
        return call->arguments[2] ? FIT_WAITS_LONGER : FIT_WAITS;
    case SYS_accept:
    case SYS_accept4:
        return FIT_WAITS_LONGER;
    case SYS_read:
    case SYS_readv:
        return FIT_READS;
    case SYS_recvfrom:
        return call->arguments[3] & MSG_WAITALL ? UNFIT : FIT_READS;
    case SYS_recvmsg:
        return call->arguments[2] & MSG_WAITALL ? UNFIT : FIT_READS;
    default:
        break;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(waits); i++) {
        if (call->number == waits[i])
            return FIT_WAITS;
    }
    return UNFIT;
}

static enum fitness fitness_of(uint32_t tid, struct proc_status *status)
{
    struct proc_call call;

    if (!proc_read_status(tid, status) || !status->has_memory)
        return UNFIT;
    if (status->state == 'R')
        return user_timer_signal(status) ? FIT_COMPUTES : FIT_RUNS;
    return status->state == 'S' && proc_read_call(tid, &call) &&
                   registers_can_hide_interruption(tid, call.number)
               ? fitness_of_call(&call)
               : UNFIT;
}

static bool is_waiting(enum fitness fitness)
{
    return fitness >= FIT_WAITS && fitness <= FIT_READS;
}

bool errand_thread_only_waits(uint32_t tid)
{
    struct proc_status status;

    return is_waiting(fitness_of(tid, &status));
}

uint32_t errand_thread_choose(uint32_t pid, unsigned try)
{
    static const unsigned fragile_sets[] = {ARCH_FRAGILE_SETS};
    number_list tids = proc_list_numbers(pid, "task");
    enum fitness best = UNFIT;
    uint32_t chosen = 0;

    for (size_t i = 0; i < tids.count && i < MAX_CONSIDERED && best != FIT_COMPUTES; i++) {
        uint32_t tid = tids.items[(i + try) % tids.count];
        struct proc_status status;
        enum fitness fitness = fitness_of(tid, &status);

        /* Threads that compute may never be without values that a system call would lose. */
        if (fragile_sets[0] && fitness == FIT_COMPUTES &&
            try % TRIES_PER_WAITER == TRIES_PER_WAITER - 1)
            fitness = FIT_RUNS;
        if (fitness < best) {
            best = fitness;
            chosen = tid;
        }
    }
    vector_free(&tids);
    return chosen;
}

static struct errand_stop look(uint32_t tid)
{
    struct __ptrace_syscall_info call;
    siginfo_t details;

    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &details) != 0 ||
        ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call) <= 0)
        return (struct errand_stop){ERRAND_RUNNING, .signal = 0};

    struct errand_stop stop = {ERRAND_EVENT, .position = call.instruction_pointer};
    int event = details.si_code > 0 ? details.si_code >> 8 : 0;

    if (call.op == PTRACE_SYSCALL_INFO_ENTRY) {
        stop.kind = ERRAND_ENTERS_CALL;
        stop.call = call.entry.nr;
    } else if (call.op == PTRACE_SYSCALL_INFO_EXIT) {
        stop.kind = ERRAND_LEAVES_CALL;
        stop.result = call.exit.rval;
    } else if (!event) {
        stop.kind = ERRAND_SIGNALLED;
        stop.signal = details.si_signo;
    } else if (event == PTRACE_EVENT_STOP && details.si_signo == SIGTRAP) {
        stop.kind = ERRAND_INTERRUPTED;
    }
    return stop;
}

/*
 * The tracer has real-time priority, and on some machines a short sleep is over before it has given
 * up the processor. So each is longer than the last, or the thread might never get to run.
 */
static struct errand_stop await_for(uint32_t tid, uint64_t patience_ns)
{
    uint64_t end_ns = clock_now_ns() + patience_ns;
    struct errand_stop stop;

    for (uint64_t sleep_ns = FIRST_POLL_NS;
         (stop = look(tid)).kind == ERRAND_RUNNING && clock_now_ns() < end_ns; sleep_ns *= 2)
        clock_sleep_ns(sleep_ns);
    return stop;
}

struct errand_stop errand_thread_await(uint32_t tid)
{
    uint64_t end_ns = clock_now_ns() + STOP_PATIENCE_MS * MILLISECOND_NS;
    struct proc_status status;
    struct errand_stop stop;

    while ((stop = await_for(tid, LOOK_NS)).kind == ERRAND_RUNNING && clock_now_ns() < end_ns &&
           proc_read_status(tid, &status) && status.has_memory)
        continue;
    return stop;
}

bool errand_thread_stop(uint32_t tid)
{
    uint64_t end_ns = clock_now_ns() + TIMER_PATIENCE_MS * MILLISECOND_NS;
    struct proc_status status = {0};
    enum fitness fitness = fitness_of(tid, &status);
    int signal = user_timer_signal(&status);
    AUTO_CLOSE int timer = signal && status.state == 'R' ? user_timer_start(tid, signal) : -1;
    struct errand_stop stop = look(tid);
    struct call_evidence evidence = {0};

    while (stop.kind == ERRAND_RUNNING && timer >= 0 && status.has_memory &&
           (fitness == FIT_COMPUTES || fitness >= FIT_RUNS) && clock_now_ns() < end_ns) {
        stop = await_for(tid, LOOK_NS);
        fitness = fitness_of(tid, &status);
    }
    if (timer >= 0)
        ioctl(timer, PERF_EVENT_IOC_DISABLE, 0);
    if (stop.kind == ERRAND_RUNNING)
        stop = look(tid);
    /* A thread that the timer has not found in user mode is likely to be inside a call. */
    bool is_asked = stop.kind == ERRAND_RUNNING && fitness != UNFIT &&
                    (timer < 0 || status.state != 'R') &&
                    (registers_gather_evidence(tid, &evidence) || !is_waiting(fitness)) &&
                    ptrace(PTRACE_INTERRUPT, tid, 0, 0) == 0;
    if (is_asked)
        stop = errand_thread_await(tid);
    if (!registers_hide_interruption(tid, &evidence) &&
        registers_may_be_before_call(tid, &evidence)) {
        /* Left waiting, it would be sent on the errand by whoever serves its stop. */
        if (is_asked && stop.kind == ERRAND_INTERRUPTED)
            ptrace(PTRACE_CONT, tid, 0, 0);
        return false;
    }
    return stop.kind == ERRAND_INTERRUPTED ||
           (stop.kind == ERRAND_SIGNALLED && stop.signal == signal);
}

/* The kernel would not begin such a sequence again once the thread had come back into it. */
static bool is_in_restartable_sequence(uint32_t tid, uint64_t position)
{
    struct {
        uint64_t address;
        uint32_t size, signature, flags, padding;
    } registered;
    struct rseq_cs sequence;
    uint64_t current = 0;

    if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid, sizeof(registered), &registered) <= 0 ||
        !registered.address)
        return false;
    proc_read_memory(tid, registered.address + offsetof(struct rseq, rseq_cs), &current,
                     sizeof(current));
    return current &&
           proc_read_memory(tid, current, &sequence, sizeof(sequence)) == sizeof(sequence) &&
           position - sequence.start_ip < sequence.post_commit_offset;
}

/* A call such as ppoll waits with a mask of its own, and an errand puts the usual one back. */
static bool would_unblock_signals(uint32_t tid)
{
    struct proc_status status;
    uint64_t usual;

    return ptrace(PTRACE_GETSIGMASK, tid, sizeof(usual), &usual) != 0 ||
           !proc_read_status(tid, &status) || (status.blocked_signals & ~usual);
}

bool errand_thread_can_leave(uint32_t tid)
{
    struct general_registers registers;
    struct __ptrace_syscall_info call;

    return registers_read(tid, &registers) && errand_code_suits(&registers) &&
           ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call) > 0 &&
           call.arch == ARCH_AUDIT_ID && !would_unblock_signals(tid) &&
           !is_in_restartable_sequence(tid, call.instruction_pointer);
}

#include "control/paused_thread.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

enum {
    RESTART_UNLESS_HANDLED = 514, /* the kernel's ERESTARTNOHAND */
    VECTOR_STATE_WORDS = 2048,
};

const uint64_t red_zone_bytes = 128;

bool paused_thread_read_stopped(struct paused_thread *thread)
{
    struct user_regs_struct all;
    uint64_t vectors[VECTOR_STATE_WORDS];
    struct iovec place = {vectors, sizeof(vectors)};

    if (ptrace(PTRACE_GETREGS, thread->tid, 0, &all) != 0)
        return false;
    thread->is_still = thread->is_stopped = true;
    thread->position = (struct unwind_position){all.rip, all.rsp, all.rbp, all.rbx};
    thread->is_in_call = (int64_t)all.orig_rax >= 0;
    thread->thread_pointer = all.fs_base;
    thread->registers.count = 0;
    vector_append(&thread->registers, (const void *)&all, sizeof(all) / sizeof(uint64_t));
    /* Only code that was interrupted outside a system call can have pointers in these. */
    if (!thread->is_in_call && ptrace(PTRACE_GETREGSET, thread->tid, NT_X86_XSTATE, &place) == 0)
        vector_append(&thread->registers, vectors, place.iov_len / sizeof(uint64_t));
    return true;
}

void paused_thread_note_waiting(struct paused_thread *thread, const struct wire_thread *surveyed)
{
    thread->is_still = thread->is_in_call = true;
    thread->position = surveyed->position;
    thread->thread_pointer = surveyed->thread_pointer;
    thread->registers.count = 0;
    vector_append(&thread->registers, (const void *)surveyed->registers,
                  ARRAY_LENGTH(surveyed->registers));
}

void paused_thread_note_caller(struct paused_thread *thread, const struct wire_milestone_call *call)
{
    thread->position = call->caller;
    thread->is_at_milestone = true;
    thread->registers.count = 0;
    vector_append(&thread->registers, (const void *)call->kept, ARRAY_LENGTH(call->kept));
    if (call->milestone == WIRE_EXEC)
        vector_append(&thread->registers, (const void *)call->arguments,
                      ARRAY_LENGTH(call->arguments));
}

/* A read counts, since it may always return less than was asked for. */
bool call_only_waits(int64_t call)
{
    static const int64_t waits[] = {SYS_futex,
                                    SYS_nanosleep,
                                    SYS_clock_nanosleep,
                                    SYS_restart_syscall,
                                    SYS_poll,
                                    SYS_ppoll,
                                    SYS_select,
                                    SYS_pselect6,
                                    SYS_epoll_wait,
                                    SYS_epoll_pwait,
                                    SYS_epoll_pwait2,
                                    SYS_pause,
                                    SYS_rt_sigsuspend,
                                    SYS_rt_sigtimedwait,
                                    SYS_wait4,
                                    SYS_waitid,
                                    SYS_accept,
                                    SYS_accept4,
                                    SYS_read};

    for (size_t i = 0; i < ARRAY_LENGTH(waits); i++) {
        if (call == waits[i])
            return true;
    }
    return false;
}

bool call_replaces_program(int64_t call)
{
    return call == SYS_execve || call == SYS_execveat;
}

/*
 * EINTR says that a call has done nothing and may be made again, except from close, which has given
 * up its descriptor. If a signal handler is about to run, the kernel turns this back into EINTR.
 */
void paused_thread_hide_interruption(const struct paused_thread *thread)
{
    struct user_regs_struct all;

    if (ptrace(PTRACE_GETREGS, thread->tid, 0, &all) != 0 || (int64_t)all.rax != -EINTR ||
        (int64_t)all.orig_rax < 0 || all.orig_rax == SYS_close)
        return;
    all.rax = (uint64_t)-RESTART_UNLESS_HANDLED;
    ptrace(PTRACE_SETREGS, thread->tid, 0, &all);
}

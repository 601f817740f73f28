#include "capture/pause.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "capture/procfs.h"

enum {
    RED_ZONE = 128,
    TRAMPOLINE_CALL_END = 13,     /* after three pushes, a move and the system call */
    RESTART_UNLESS_HANDLED = 514, /* the kernel's ERESTARTNOHAND */
    VECTOR_STATE_WORDS = 2048,
};

void paused_thread_read_registers(struct paused_thread *thread)
{
    struct user_regs_struct all;
    uint64_t vectors[VECTOR_STATE_WORDS];
    struct iovec place = {vectors, sizeof(vectors)};

    thread->stopped = ptrace(PTRACE_GETREGS, thread->tid, 0, &all) == 0;
    if (!thread->stopped)
        return;
    thread->stack_in_use = all.rsp;
    thread->thread_pointer = all.fs_base;
    vector_append(&thread->registers, (const void *)&all, sizeof(all) / sizeof(uint64_t));
    /* Only code that was interrupted outside a system call can have pointers in these. */
    if ((int64_t)all.orig_rax < 0) {
        thread->stack_in_use -= RED_ZONE;
        if (ptrace(PTRACE_GETREGSET, thread->tid, NT_X86_XSTATE, &place) == 0)
            vector_append(&thread->registers, vectors, place.iov_len / sizeof(uint64_t));
    }
}

/* Most calls start again by themselves after a stop. These would fail with EINTR instead. */
void paused_thread_hide_interruption(const struct paused_thread *thread)
{
    static const uint64_t calls[] = {
        SYS_epoll_wait, SYS_epoll_pwait,  SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents, SYS_read,         SYS_recvfrom,        SYS_recvmsg,
        SYS_accept,     SYS_accept4,      SYS_write,        SYS_sendto,          SYS_sendmsg};
    struct user_regs_struct all;

    if (ptrace(PTRACE_GETREGS, thread->tid, 0, &all) != 0 || (int64_t)all.rax != -EINTR)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++) {
        if (all.orig_rax == calls[i]) {
            all.rax = (uint64_t)-RESTART_UNLESS_HANDLED;
            ptrace(PTRACE_SETREGS, thread->tid, 0, &all);
        }
    }
}

static bool is_in_return_trampoline(uint32_t tid, uint64_t pc)
{
    struct proc_maps maps = proc_read_maps(tid);
    const struct proc_mapping *mapping = proc_maps_find(&maps, pc);
    bool is_there = mapping && strcmp(mapping->path, "[uprobes]") == 0 &&
                    pc == mapping->start + TRAMPOLINE_CALL_END;

    proc_maps_free(&maps);
    return is_there;
}

/* From Linux 6.11 a return probe ends in `pop r11; pop rcx; ret`, which no debugger can unwind. */
void paused_thread_finish_return(uint32_t tid)
{
    struct user_regs_struct all;

    if (ptrace(PTRACE_GETREGS, tid, 0, &all) != 0 || !is_in_return_trampoline(tid, all.rip))
        return;
    all.r11 = (uint64_t)ptrace(PTRACE_PEEKDATA, tid, all.rsp, 0);
    all.rcx = (uint64_t)ptrace(PTRACE_PEEKDATA, tid, all.rsp + 8, 0);
    all.rip = (uint64_t)ptrace(PTRACE_PEEKDATA, tid, all.rsp + 16, 0);
    all.rsp += 24;
    all.orig_rax = UINT64_MAX;
    ptrace(PTRACE_SETREGS, tid, 0, &all);
}

#include "arch/threads.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "arch/x86_64/point_forms.h"

enum {
    RESTART_UNLESS_HANDLED = 514, /* the kernel's ERESTARTNOHAND */
    RESTART_FROM_BLOCK = 516,     /* and its ERESTART_RESTARTBLOCK */
    CONTROL_BLOCK_BYTES = 2432,   /* at least glibc's struct pthread */
};

_Static_assert(sizeof(struct general_registers) == sizeof(struct user_regs_struct), "the same set");

struct thread_place arch_thread_place(const struct general_registers *registers)
{
    struct user_regs_struct named;

    memcpy(&named, registers, sizeof(named));
    return (struct thread_place){{named.rip, named.rsp, named.rbp, named.rbx},
                                 named.fs_base,
                                 (int64_t)named.orig_rax >= 0,
                                 (long)named.orig_rax};
}

void arch_note_call(struct general_registers *registers ARCH_UNUSED, uint64_t code ARCH_UNUSED)
{
}

/*
 * EINTR says that a call has done nothing and may be made again, except from close, which has given
 * up its descriptor. If a signal handler is about to run, the kernel turns this back into EINTR.
 */
bool arch_restart_interrupted_call(struct general_registers *registers,
                                   uint64_t first_argument ARCH_UNUSED)
{
    struct user_regs_struct named;

    memcpy(&named, registers, sizeof(named));
    if ((int64_t)named.rax != -EINTR || (int64_t)named.orig_rax < 0 || named.orig_rax == SYS_close)
        return false;
    named.rax = (uint64_t)-RESTART_UNLESS_HANDLED;
    memcpy(registers, &named, sizeof(named));
    return true;
}

bool arch_fail_interrupted_call(struct general_registers *registers ARCH_UNUSED)
{
    return false;
}

bool arch_avoid_restart_call(struct general_registers *registers)
{
    struct user_regs_struct named;

    memcpy(&named, registers, sizeof(named));
    if ((int64_t)named.rax != -RESTART_FROM_BLOCK || (int64_t)named.orig_rax < 0)
        return false;
    named.rax = (uint64_t)-RESTART_UNLESS_HANDLED;
    memcpy(registers, &named, sizeof(named));
    return true;
}

void arch_leave_gate(struct general_registers *registers, const uint64_t *words, uint64_t pc,
                     uint64_t sp)
{
    struct user_regs_struct named;
    unsigned long long *const places[REGISTER_COUNT] = {
        &named.rax, &named.rcx, &named.rdx, &named.rbx, &named.rsp, &named.rbp,
        &named.rsi, &named.rdi, &named.r8,  &named.r9,  &named.r10, &named.r11,
        &named.r12, &named.r13, &named.r14, &named.r15};

    memcpy(&named, registers, sizeof(named));
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        *places[i] = words[i];
    /* The quick way into the gate does not save the flags, and leaves 0 in their place. */
    named.eflags = words[REGISTER_COUNT] ?: named.eflags;
    named.rip = pc;
    named.rsp = sp;
    named.orig_rax = UINT64_MAX;
    memcpy(registers, &named, sizeof(named));
}

size_t arch_keep_preserved_vectors(uint64_t *words ARCH_UNUSED, size_t count ARCH_UNUSED)
{
    return 0;
}

bool arch_has_fragile_values(const uint64_t *words ARCH_UNUSED, size_t count ARCH_UNUSED)
{
    return false;
}

bool arch_uses_fragile_values(const uint8_t *code ARCH_UNUSED, size_t size ARCH_UNUSED)
{
    return false;
}

bool arch_shows_shadow_stack(const char *status)
{
    return strstr(status, "\nx86_Thread_features:\tshstk") != NULL;
}

int arch_record_distance(struct machine_code code ARCH_UNUSED, uint64_t pthread_self ARCH_UNUSED)
{
    return 0;
}

/* It points at itself, in its first word and in its third. */
bool arch_is_control_block(const uint64_t *words, uint64_t address)
{
    return words[0] == address && words[2] == address;
}

/* The variables lie just below the control block. */
struct span arch_thread_storage(uint64_t thread_pointer, uint64_t variable_bytes)
{
    return (struct span){thread_pointer - variable_bytes, thread_pointer + CONTROL_BLOCK_BYTES};
}

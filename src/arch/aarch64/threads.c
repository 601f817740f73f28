#include "arch/threads.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>

#include "arch/aarch64/decoder.h"
#include "arch/aarch64/stub_layout.h"

enum {
    PSTATE_FLAGS_SHIFT = 28,
    FIRST_PRESERVED_VECTOR = 8,
    PRESERVED_VECTORS = 8,
    VECTORS = 32,
    SET_HAS_SVE = 1,      /* the flag SVE_PT_REGS_SVE */
    SET_HEADER_WORDS = 2, /* of struct user_sve_header */
    PREDICATES = 16 + 1,  /* with the first-fault register */
    MAX_RECORD_BYTES = 4 << 10,
    MAX_SELF_INSTRUCTIONS = 6,
    MUTEX_FROM_ITS_LINK = -32, /* in the head of glibc's list of robust mutexes */
};

struct thread_place arch_thread_place(const struct general_registers *registers)
{
    const uint64_t *words = registers->words;
    bool is_in_call = words[WORD_CALL] != OUTSIDE_CALL;

    return (struct thread_place){{words[WORD_PC], words[WORD_SP], words[FP], words[LR]},
                                 words[WORD_THREAD_POINTER],
                                 is_in_call,
                                 is_in_call ? (long)words[CALL_NUMBER] : -1};
}

void arch_note_call(struct general_registers *registers, uint64_t code)
{
    registers->words[WORD_CALL] = code >> 32 == CODE_SYSTEM_CALL       ? BEFORE_CALL
                                  : (uint32_t)code == CODE_SYSTEM_CALL ? AFTER_CALL
                                                                       : OUTSIDE_CALL;
}

/* close has given up its descriptor even so. */
bool arch_restart_interrupted_call(struct general_registers *registers, uint64_t first_argument)
{
    uint64_t *words = registers->words;

    if (words[WORD_CALL] != AFTER_CALL || (int64_t)words[0] != -EINTR ||
        words[CALL_NUMBER] == SYS_close)
        return false;
    words[0] = first_argument;
    words[WORD_PC] -= INSTRUCTION_BYTES;
    words[WORD_CALL] = BEFORE_CALL;
    return true;
}

static void fail_call(uint64_t *words)
{
    words[0] = (uint64_t)-EINTR;
    words[WORD_PC] += INSTRUCTION_BYTES;
    words[WORD_CALL] = AFTER_CALL;
}

/* Whether any other call goes on depends on SA_RESTART, which a tracer cannot read. */
bool arch_fail_interrupted_call(struct general_registers *registers)
{
    static const uint64_t calls[] = {SYS_epoll_pwait, SYS_epoll_pwait2,    SYS_ppoll,
                                     SYS_pselect6,    SYS_rt_sigsuspend,   SYS_rt_sigtimedwait,
                                     SYS_nanosleep,   SYS_clock_nanosleep, SYS_semop,
                                     SYS_semtimedop,  SYS_msgrcv,          SYS_restart_syscall};
    uint64_t *words = registers->words;

    for (size_t i = 0; words[WORD_CALL] == BEFORE_CALL && i < ARRAY_LENGTH(calls); i++) {
        if (words[CALL_NUMBER] == calls[i]) {
            fail_call(words);
            return true;
        }
    }
    return false;
}

/* The kernel changes the number of any such call that is wound back, so it has to fail instead. */
bool arch_avoid_restart_call(struct general_registers *registers)
{
    uint64_t *words = registers->words;
    const uint64_t call = words[CALL_NUMBER];
    const int operation = (int)words[1] & FUTEX_CMD_MASK;
    const bool is_timed = call == SYS_nanosleep ||
                          (call == SYS_clock_nanosleep && !(words[1] & TIMER_ABSTIME)) ||
                          (call == SYS_futex &&
                           (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) && words[3]);

    if (words[WORD_CALL] != BEFORE_CALL || !is_timed)
        return false;
    fail_call(words);
    return true;
}

void arch_leave_gate(struct general_registers *registers, const uint64_t *words, uint64_t pc,
                     uint64_t sp)
{
    uint64_t *own = registers->words;

    memcpy(own, words, LR * sizeof(*words));
    own[SCRATCH] = words[STUB_WORD_SCRATCH];
    own[LR] = words[STUB_WORD_LINK];
    own[WORD_SP] = sp;
    own[WORD_PC] = pc;
    own[WORD_PSTATE] &= ~(UINT64_C(0xf) << PSTATE_FLAGS_SHIFT | PSTATE_BRANCH_TYPE);
    own[WORD_PSTATE] |= words[STUB_WORD_FLAGS] & UINT64_C(0xf) << PSTATE_FLAGS_SHIFT;
}

/* Compilers do keep pointers in these, when they run out of other registers. */
size_t arch_keep_preserved_vectors(uint64_t *words, size_t count)
{
    if (count < 2 * (size_t)VECTORS)
        return 0;
    for (size_t i = 0; i < PRESERVED_VECTORS; i++)
        words[i] = words[2 * (FIRST_PRESERVED_VECTOR + i)];
    return PRESERVED_VECTORS;
}

/* A system call zeroes SVE's predicates, and all but the first 16 bytes of each vector. */
bool arch_has_fragile_values(const uint64_t *words, size_t count)
{
    if (count < SET_HEADER_WORDS || !(words[1] >> 32 & SET_HAS_SVE))
        return false;

    const uint8_t *bytes = (const uint8_t *)(words + SET_HEADER_WORDS);
    const size_t length = (uint16_t)words[1];
    const size_t size = VECTORS * length + PREDICATES * length / 8;

    if (size > (count - SET_HEADER_WORDS) * sizeof(*words))
        return true;
    for (size_t at = 0; at < size; at++) {
        if (bytes[at] && (at >= VECTORS * length || at % length >= 16))
            return true;
    }
    return false;
}

bool arch_uses_fragile_values(const uint8_t *code, size_t size)
{
    for (size_t at = 0; at + INSTRUCTION_BYTES <= size; at += INSTRUCTION_BYTES) {
        if (code_is_scalable(code_at(code + at)))
            return true;
    }
    return false;
}

/* /proc does not tell here. The gate asks the processor before it replaces a return address. */
bool arch_shows_shadow_stack(const char *status ARCH_UNUSED)
{
    return false;
}

/* The record ends at the thread pointer, and its size changes with libc's version. */
int arch_record_distance(struct machine_code code, uint64_t pthread_self)
{
    struct code_reader reader = {.code = code};
    struct instruction instruction = {.next = pthread_self};
    int pointer = NO_REGISTER;

    for (int i = 0; pthread_self && i < MAX_SELF_INSTRUCTIONS &&
                    decoder_read(&reader, instruction.next, &instruction);
         i++) {
        if ((instruction.bits & ~REGISTER_MASK) == CODE_READ_THREAD_POINTER)
            pointer = (int)(instruction.bits & REGISTER_MASK);
        if (instruction.kind == KIND_ADDS && instruction.base == pointer &&
            instruction.offset < 0 && instruction.offset > -MAX_RECORD_BYTES)
            return (int)-instruction.offset;
    }
    return -1;
}

/* The head of the thread's list of robust mutexes points at itself while that is empty. */
bool arch_is_control_block(const uint64_t *words, uint64_t address)
{
    return words[0] == address && (int64_t)words[1] == MUTEX_FROM_ITS_LINK;
}

/* The variables follow the record and two more words. */
struct span arch_thread_storage(uint64_t thread_pointer, uint64_t variable_bytes)
{
    return (struct span){thread_pointer - MIN(thread_pointer, ARCH_GLIBC_THREAD_BYTES),
                         thread_pointer + 2 * sizeof(uint64_t) + variable_bytes};
}

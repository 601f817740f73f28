#include "arch/errand_code.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>

#include "arch/aarch64/assembler.h"

#define CODE_JUMP_REGISTER 0xd61f0000U

enum {
    PSTATE_32_BIT = 1 << 4,
    PSTATE_SINGLE_STEP = 1 << 21,
    DESCRIPTOR = SCRATCH, /* the register that keeps it from one call to the next */
    STOP_MARK = 7,        /* in a stop at a system call, this register only says which kind it is */
    SPARE_BYTES = 4 << 10,
    RESTART_IF_HANDLER_ASKS = 512, /* the kernel's ERESTARTSYS */
    RESTART_ALWAYS = 513,          /* its ERESTARTNOINTR */
    RESTART_UNLESS_HANDLED = 514,  /* and its ERESTARTNOHAND */
};

/* The scratch register comes last, since the way back restores only that. */
static const int changed[] = {0, 1, 2, 3, 4, 5, CALL_NUMBER, SCRATCH};

static void make_call(struct assembler *code, const struct errand_instruction *call)
{
    for (int i = 0; i < ARCH_ARGUMENT_REGISTERS; i++) {
        if (call->file_mask >> i & 1)
            assemble_addition(code, i, DESCRIPTOR, 0);
        else
            assemble_constant(code, i, call->arguments[i], true);
    }
    assemble_constant(code, CALL_NUMBER, (uint64_t)call->number, true);
    assemble(code, CODE_SYSTEM_CALL);
    if (call->opens_file)
        assemble_addition(code, DESCRIPTOR, 0, 0);
}

bool errand_code_reaches(uint64_t address, uint64_t pc)
{
    return address - pc + (JUMP_REACH - SPARE_BYTES) < 2 * (uint64_t)(JUMP_REACH - SPARE_BYTES);
}

/* The first code may lie in a page that demands a landing pad. The values follow the instructions.
 */
struct errand_code errand_code_write(const struct errand_instruction *calls, size_t count,
                                     const struct general_registers *resumed,
                                     struct errand_place place)
{
    struct assembler code = {.origin = place.address};
    size_t loads[ARRAY_LENGTH(changed)];
    uint64_t way_back = 0;

    for (size_t i = 0; i < count; i++)
        make_call(&code, &calls[i]);

    uint64_t calls_end = assembler_here(&code);
    for (size_t i = 0; i < ARRAY_LENGTH(changed); i++) {
        if (changed[i] == SCRATCH && !place.way_back) {
            way_back = assembler_here(&code);
            assemble(&code, CODE_JUMP_PAD);
        }
        loads[i] = assemble_branch(&code, CODE_LOAD_NEARBY | (uint32_t)changed[i], place.address);
    }
    if (place.way_back)
        assemble_registers(&code, CODE_JUMP_REGISTER, 0, SCRATCH, 0);
    else
        assemble_branch(&code, CODE_JUMP, resumed->words[WORD_PC]);
    if (code.bytes.count % sizeof(uint64_t))
        assemble(&code, 0);
    for (size_t i = 0; i < ARRAY_LENGTH(changed); i++) {
        uint64_t value =
            changed[i] == SCRATCH && place.way_back ? place.way_back : resumed->words[changed[i]];

        assembler_aim(&code, loads[i], assembler_here(&code));
        vector_append(&code.bytes, (const uint8_t *)&value, sizeof(value));
    }
    return (struct errand_code){code.bytes, calls_end, way_back};
}

bool errand_code_suits(const struct general_registers *registers)
{
    return !(registers->words[WORD_PSTATE] & (PSTATE_32_BIT | PSTATE_SINGLE_STEP)) &&
           registers->words[WORD_PC] % INSTRUCTION_BYTES == 0;
}

bool errand_code_was_waiting(const struct general_registers *stopped)
{
    return stopped->words[WORD_CALL] == BEFORE_CALL;
}

/* For these, the kernel has noted when the wait is to end. */
static bool has_relative_timeout(const uint64_t *words)
{
    return words[CALL_NUMBER] == SYS_nanosleep ||
           (words[CALL_NUMBER] == SYS_clock_nanosleep && !(words[1] & TIMER_ABSTIME)) ||
           (words[CALL_NUMBER] == SYS_futex && ((int)words[1] & FUTEX_CMD_MASK) == FUTEX_WAIT &&
            words[3]);
}

/* The kernel would itself change the call's number, but only for a thread that goes on at once. */
struct general_registers errand_code_resumed(const struct general_registers *stopped,
                                             bool was_interrupted)
{
    struct general_registers resumed = *stopped;

    if (was_interrupted && errand_code_was_waiting(stopped) && has_relative_timeout(stopped->words))
        resumed.words[CALL_NUMBER] = SYS_restart_syscall;
    return resumed;
}

/* Taking a mutex that passes priority on, for one, must never fail with EINTR. */
static bool may_be_interrupted(const uint64_t *words)
{
    static const uint64_t calls[] = {SYS_read,    SYS_readv, SYS_recvfrom, SYS_recvmsg, SYS_accept,
                                     SYS_accept4, SYS_wait4, SYS_waitid,   SYS_flock};
    const int operation = (int)words[1] & FUTEX_CMD_MASK;

    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++) {
        if (words[CALL_NUMBER] == calls[i])
            return true;
    }
    return words[CALL_NUMBER] == SYS_futex &&
           (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
}

struct general_registers errand_code_interrupted(const struct general_registers *resumed)
{
    struct general_registers ended = *resumed;
    const uint64_t request = arch_fail_interrupted_call(&ended)   ? RESTART_UNLESS_HANDLED
                             : may_be_interrupted(resumed->words) ? RESTART_IF_HANDLER_ASKS
                                                                  : RESTART_ALWAYS;

    ended.words[0] = -request;
    ended.words[WORD_PC] = resumed->words[WORD_PC] + INSTRUCTION_BYTES;
    return ended;
}

struct general_registers errand_code_turned_back(const struct general_registers *stopped,
                                                 const struct general_registers *present)
{
    struct general_registers earlier = *stopped;

    earlier.words[STOP_MARK] = present->words[STOP_MARK];
    return earlier;
}

/* The thread may just have made an indirect call, and this code has no landing pad for that. */
struct general_registers errand_code_aimed(const struct general_registers *resumed,
                                           uint64_t address)
{
    struct general_registers aimed = *resumed;

    aimed.words[WORD_PC] = address;
    aimed.words[WORD_PSTATE] &= ~(uint64_t)PSTATE_BRANCH_TYPE;
    return aimed;
}

/* What becomes of a system call that the kernel has wound back. */
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "../unit.h"
#include "arch/aarch64/decoder.h"
#include "arch/errand_code.h"

enum {
    PLACE = 0x1000
};

static struct general_registers waiting_in(uint64_t call, uint64_t operation, uint64_t timeout)
{
    return (struct general_registers){{[1] = operation,
                                       [3] = timeout,
                                       [CALL_NUMBER] = call,
                                       [WORD_PC] = PLACE,
                                       [WORD_CALL] = BEFORE_CALL}};
}

static int64_t request_of(uint64_t call, uint64_t operation)
{
    struct general_registers registers = waiting_in(call, operation, 0);

    return -(int64_t)errand_code_interrupted(&registers).words[0];
}

TEST(test_an_errand_lets_a_handler_interrupt_only_what_it_would_have)
{
    assert_int_equal(request_of(SYS_epoll_pwait, 0), 514);
    assert_int_equal(request_of(SYS_read, 0), 512);
    assert_int_equal(request_of(SYS_futex, FUTEX_WAIT_PRIVATE), 512);
    assert_int_equal(request_of(SYS_futex, FUTEX_LOCK_PI_PRIVATE), 513);
    assert_int_equal(request_of(SYS_munmap, 0), 513);
}

TEST(test_only_a_timed_wait_has_to_avoid_the_restart_call)
{
    struct general_registers timed = waiting_in(SYS_futex, FUTEX_WAIT_BITSET_PRIVATE, 8);
    struct general_registers endless = waiting_in(SYS_futex, FUTEX_WAIT_BITSET_PRIVATE, 0);

    assert_false(arch_avoid_restart_call(&endless));
    assert_true(arch_avoid_restart_call(&timed));
    assert_int_equal(timed.words[0], -EINTR);
    assert_int_equal(timed.words[WORD_PC], PLACE + INSTRUCTION_BYTES);
}

RUN_TESTS(cmocka_unit_test(test_an_errand_lets_a_handler_interrupt_only_what_it_would_have),
          cmocka_unit_test(test_only_a_timed_wait_has_to_avoid_the_restart_call))

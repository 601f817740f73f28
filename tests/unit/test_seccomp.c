/* What memtrace foresees of a seccomp filter, against what the kernel then does. */
#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control/seccomp_filters.h"
#include "unit.h"

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM)

enum {
    STEPS = 12
};

static struct sock_filter random_step(uint64_t *seed, size_t steps_after)
{
    static const uint16_t operations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND,
                                          BPF_OR,  BPF_XOR, BPF_RSH};
    static const uint16_t conditions[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    uint32_t small = (uint32_t)random_below(seed, 4);

    switch (random_below(seed, 5)) {
    case 0:
        return (struct sock_filter)LOAD(args[small % 2]);
    case 1:
        return (struct sock_filter)BPF_STMT(BPF_MISC | (small % 2 ? BPF_TAX : BPF_TXA), 0);
    case 2:
        return (struct sock_filter)BPF_STMT(BPF_ALU | operations[random_below(seed, 7)], small);
    default:
        return (struct sock_filter)BPF_JUMP(
            BPF_JMP | conditions[random_below(seed, 4)] | (random_below(seed, 2) ? BPF_X : BPF_K),
            small, random_below(seed, steps_after), random_below(seed, steps_after));
    }
}

/* It lets every call but getppid pass. */
static seccomp_program random_program(uint64_t *seed)
{
    const struct sock_filter start[] = {LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0),
                                        ALLOW};
    const struct sock_filter end[] = {ALLOW, REFUSE};
    seccomp_program program = {0};

    vector_append(&program, start, ARRAY_LENGTH(start));
    for (size_t i = 0; i < STEPS; i++)
        vector_push(&program, random_step(seed, STEPS + 1 - i));
    vector_append(&program, end, ARRAY_LENGTH(end));
    return program;
}

/* A bit for each first argument from 0 to 3 that the kernel lets pass. */
static int ask_kernel(const seccomp_program *program, uint64_t second)
{
    struct sock_fprog filter = {(unsigned short)program->count, program->items};
    pid_t child = fork();
    int status = 0;

    if (child == 0) {
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
            _exit(255);
        for (long first = 0; first < 4; first++)
            status |= (syscall(SYS_getppid, first, second) >= 0) << first;
        _exit(status);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_between(WEXITSTATUS(status), 0, 15);
    return WEXITSTATUS(status);
}

TEST(known_arguments_get_the_kernels_answer_and_unknown_ones_never_a_bolder_one)
{
    uint64_t seed = 1;
    int allowed_blindly = 0;

    for (int round = 0; round < 200; round++) {
        seccomp_filters filters = {0};
        struct seccomp_question question = {SYS_getppid, .arguments[1] = random_below(&seed, 4)};

        vector_push(&filters, random_program(&seed));

        int allowed = ask_kernel(filters.items, question.arguments[1]);
        for (; question.arguments[0] < 4; question.arguments[0]++)
            assert_int_equal(seccomp_filters_allow(&filters, &question),
                             allowed >> question.arguments[0] & 1);
        question.unknown_mask = 1;
        if (seccomp_filters_allow(&filters, &question)) {
            assert_int_equal(allowed, 15);
            allowed_blindly++;
        }
        seccomp_filters_free(&filters);
    }
    assert_between(allowed_blindly, 20, 180);
}

RUN_TESTS(
    cmocka_unit_test(known_arguments_get_the_kernels_answer_and_unknown_ones_never_a_bolder_one))

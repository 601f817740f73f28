#include "control/seccomp_filters.h"

#include <sys/stat.h>
#include <unistd.h>

#include "proc/procfs.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>

#include "arch/system_calls.h"

struct value {
    uint32_t number;
    bool is_known;
};

/* Classic BPF has an accumulator, an index and a few words of memory. */
struct machine {
    struct value accumulator;
    struct value index;
    struct value words[BPF_MEMWORDS];
};

bool seccomp_filters_read(uint32_t tid, seccomp_filters *filters)
{
    for (;;) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, filters->count, NULL);
        seccomp_program program = {0};

        if (length <= 0)
            return errno == ENOENT && filters->count;
        vector_reserve(&program, BPF_MAXINSNS);
        length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, filters->count, program.items);
        program.count = length > 0 ? (size_t)length : 0;
        vector_push(filters, program);
    }
}

static struct value known(uint32_t number)
{
    return (struct value){number, true};
}

static struct value read_question(const struct seccomp_question *question, uint32_t offset)
{
    const size_t first = offsetof(struct seccomp_data, args);
    struct seccomp_data data = {.nr = (int)question->number, .arch = ARCH_AUDIT_ID};
    uint32_t number;

    if (offset > sizeof(data) - sizeof(number) ||
        (offset >= first ? question->unknown_mask >> (offset - first) / sizeof(data.args[0]) & 1
                         : offset >= offsetof(struct seccomp_data, instruction_pointer)))
        return (struct value){0};
    memcpy(data.args, question->arguments, sizeof(data.args));
    memcpy(&number, (char *)&data + offset, sizeof(number));
    return known(number);
}

static struct value load(const struct machine *machine, const struct seccomp_question *question,
                         struct sock_filter step)
{
    switch (BPF_MODE(step.code)) {
    case BPF_ABS:
        return read_question(question, step.k);
    case BPF_IMM:
        return known(step.k);
    case BPF_LEN:
        return known(sizeof(struct seccomp_data));
    case BPF_MEM:
        return machine->words[step.k % BPF_MEMWORDS];
    default:
        return (struct value){0};
    }
}

static struct value compute(unsigned operation, struct value left, struct value right)
{
    uint32_t a = left.number;
    uint32_t b = right.number;

    if (!left.is_known || !right.is_known)
        return (struct value){0};
    switch (operation) {
    case BPF_ADD:
        return known(a + b);
    case BPF_SUB:
        return known(a - b);
    case BPF_MUL:
        return known(a * b);
    case BPF_AND:
        return known(a & b);
    case BPF_OR:
        return known(a | b);
    case BPF_XOR:
        return known(a ^ b);
    case BPF_LSH:
        return (struct value){a << (b & 31), b < 32};
    case BPF_RSH:
        return (struct value){a >> (b & 31), b < 32};
    default:
        return (struct value){0};
    }
}

static bool is_taken(unsigned condition, uint32_t left, uint32_t right)
{
    return condition == BPF_JEQ   ? left == right
           : condition == BPF_JGT ? left > right
           : condition == BPF_JGE ? left >= right
                                  : (left & right) != 0;
}

/* For an instruction that neither jumps nor returns. */
static void apply(struct machine *machine, const struct seccomp_question *question,
                  struct sock_filter step, struct value operand)
{
    switch (BPF_CLASS(step.code)) {
    case BPF_LD:
        machine->accumulator = load(machine, question, step);
        break;
    case BPF_LDX:
        machine->index = load(machine, question, step);
        break;
    case BPF_ST:
        machine->words[step.k % BPF_MEMWORDS] = machine->accumulator;
        break;
    case BPF_STX:
        machine->words[step.k % BPF_MEMWORDS] = machine->index;
        break;
    case BPF_ALU:
        machine->accumulator = compute(BPF_OP(step.code), machine->accumulator, operand);
        break;
    default:
        if (BPF_MISCOP(step.code) == BPF_TAX)
            machine->index = machine->accumulator;
        else
            machine->accumulator = machine->index;
    }
}

static bool is_permission(struct value result)
{
    uint32_t action = result.number & SECCOMP_RET_ACTION_FULL;

    return result.is_known && (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG);
}

/*
 * A program only jumps forward. So one pass can follow every way that the unknown values leave
 * open: each instruction gets the state that all ways to it have in common.
 */
struct arrival {
    bool is_reached;
    struct machine machine;
};

static void merge_value(struct value *value, struct value other)
{
    value->is_known &= other.is_known && other.number == value->number;
}

static void arrive(struct arrival *arrival, const struct machine *machine)
{
    if (!arrival->is_reached)
        *arrival = (struct arrival){true, *machine};
    merge_value(&arrival->machine.accumulator, machine->accumulator);
    merge_value(&arrival->machine.index, machine->index);
    for (size_t i = 0; i < BPF_MEMWORDS; i++)
        merge_value(&arrival->machine.words[i], machine->words[i]);
}

static struct arrival *arrival_after(struct arrival *arrivals, size_t count, size_t at,
                                     uint32_t skipped)
{
    return &arrivals[at + 1 + skipped < count ? at + 1 + skipped : count];
}

static bool program_allows(const seccomp_program *program, const struct seccomp_question *question)
{
    const size_t count = program->count;
    AUTO_FREE struct arrival *arrivals = memory_zeroed(count + 1, sizeof(*arrivals));

    arrivals[0] = (struct arrival){true, {known(0), known(0), {{0}}}};
    for (size_t at = 0; at < count; at++) {
        const struct sock_filter step = program->items[at];
        struct machine *machine = &arrivals[at].machine;
        struct value left = machine->accumulator;
        struct value right = BPF_SRC(step.code) == BPF_X ? machine->index : known(step.k);
        bool is_open = !left.is_known || !right.is_known;

        if (!arrivals[at].is_reached)
            continue;
        if (BPF_CLASS(step.code) == BPF_RET) {
            if (!is_permission(BPF_RVAL(step.code) == BPF_A ? left : known(step.k)))
                return false;
        } else if (step.code == (BPF_JMP | BPF_JA)) {
            arrive(arrival_after(arrivals, count, at, step.k), machine);
        } else if (BPF_CLASS(step.code) == BPF_JMP) {
            bool jumps = is_taken(BPF_OP(step.code), left.number, right.number);

            if (is_open || jumps)
                arrive(arrival_after(arrivals, count, at, step.jt), machine);
            if (is_open || !jumps)
                arrive(arrival_after(arrivals, count, at, step.jf), machine);
        } else if (BPF_CLASS(step.code) == BPF_ALU && BPF_OP(step.code) == BPF_DIV) {
            return false; /* Dividing by 0 ends a program with the order to kill. */
        } else {
            apply(machine, question, step, right);
            arrive(&arrivals[at + 1], machine);
        }
    }
    return !arrivals[count].is_reached;
}

bool seccomp_filters_allow(const seccomp_filters *filters, const struct seccomp_question *question)
{
    VECTOR_FOR_EACH(program, filters) {
        if (!program_allows(program, question))
            return false;
    }
    return true;
}

void seccomp_filters_free(seccomp_filters *filters)
{
    VECTOR_FOR_EACH(program, filters)
        vector_free(program);
    vector_free(filters);
}

static bool shares_namespace(uint32_t tid, const char *kind)
{
    AUTO_FREE char *own_link = string_format("/proc/self/ns/%s", kind);
    AUTO_FREE char *link = string_format("/proc/%u/ns/%s", tid, kind);
    struct stat own;
    struct stat other;

    return stat(own_link, &own) == 0 && stat(link, &other) == 0 && own.st_ino == other.st_ino;
}

bool seccomp_filters_are_own(uint32_t tid)
{
    struct proc_status own;
    struct proc_status other;

    return proc_read_status((uint32_t)getpid(), &own) && proc_read_status(tid, &other) &&
           own.seccomp_filters && own.seccomp_filters == other.seccomp_filters &&
           own.seccomp_mode == other.seccomp_mode && shares_namespace(tid, "mnt") &&
           shares_namespace(tid, "pid");
}

bool seccomp_filters_own_allow(const struct seccomp_question *question)
{
    const uint64_t *arguments = question->arguments;

    return syscall(question->number, -1L, 0L, arguments[2], arguments[3], -1L, 0L) >= 0 ||
           (errno != EPERM && errno != EACCES && errno != ENOSYS);
}

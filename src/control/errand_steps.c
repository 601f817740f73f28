#include "control/errand_steps.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/errand_code.h"
#include "arch/pages.h"
#include "base/clock.h"
#include "control/errand_thread.h"
#include "control/registers.h"
#include "control/seccomp_filters.h"
#include "proc/procfs.h"

enum {
    MAX_CALL_BYTES = 192, /* of one call's instructions and its text */
    NEARBY_CODE_BYTES = 1024,
    END_PATIENCE_MS = 2000,
    POLL_NS = 100000,
};

/* PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG, from Linux 6.4 on */
#define GET_CALL_DISPATCH 0x4211

/*
 * The room has the errand's own part, then the texts and instructions, and last a page with a mark.
 * The last call unmaps that page, which shows that all have been made.
 */
#define MARK UINT64_C(0x646e617272652e2e)

static uint64_t mark_offset(const struct errand *errand)
{
    return errand->room_bytes +
           roundup((errand->calls.count + 3) * MAX_CALL_BYTES + ERRAND_FOOTHOLD_BYTES,
                   arch_page_bytes());
}

static struct errand_call opening_call(const struct errand *errand)
{
    return (struct errand_call){"mmap", SYS_mmap,
                                .arguments = {{.value = 0},
                                              {.value = mark_offset(errand) + arch_page_bytes()},
                                              {.value = PROT_READ | PROT_EXEC},
                                              {.value = MAP_PRIVATE | MAP_ANONYMOUS},
                                              {.value = UINT64_MAX}}};
}

static struct errand_call closing_call(const struct errand *errand)
{
    return (struct errand_call){
        "munmap", SYS_munmap,
        .arguments = {{mark_offset(errand), ERRAND_IN_ROOM}, {.value = arch_page_bytes()}}};
}

/*
 * Such a thread is watched to the end, and takes no signal on the way. A handler that ran inside
 * the errand would not interrupt the program's call, and a foothold that is the way back can be
 * cleared only then.
 */
static bool is_stepped(const struct errand_steps *steps)
{
    return steps->stays_stopped || steps->was_waiting || steps->errand->files || steps->way_back;
}

/* The mask is the first thing after the errand's own part of the room. */
static struct errand_call unblocking_call(const struct errand *errand)
{
    return (struct errand_call){"rt_sigprocmask", SYS_rt_sigprocmask,
                                .arguments = {{.value = SIG_SETMASK},
                                              {errand->room_bytes, ERRAND_IN_ROOM},
                                              {.value = 0},
                                              {.value = sizeof(uint64_t)}}};
}

/*
 * A kernel that winds calls back before a stop needs the first argument to do so again, and keeps
 * that where no tracer can write. So the last call that is made gives it that, and does nothing.
 */
static bool is_primed(const struct errand_steps *steps)
{
    return ARCH_CALL_NUMBER_SET != 0 && steps->was_waiting;
}

static struct errand_call priming_call(const struct errand_steps *steps)
{
    return (struct errand_call){"rt_sigprocmask", SYS_rt_sigprocmask,
                                .arguments = {{.value = steps->resumed.words[0]},
                                              {.value = 0},
                                              {.value = 0},
                                              {.value = sizeof(uint64_t)}}};
}

static bool is_allowed(const seccomp_filters *filters, struct errand_call call, struct error *error)
{
    struct seccomp_question question = {.number = call.number};

    for (size_t i = 0; i < ARCH_ARGUMENT_REGISTERS; i++) {
        question.arguments[i] = call.arguments[i].value;
        question.unknown_mask |= (unsigned)(call.arguments[i].kind != ERRAND_NUMBER) << i;
    }
    return (filters->count ? seccomp_filters_allow(filters, &question)
                           : seccomp_filters_own_allow(&question)) ||
           error_set(error, "its seccomp filter forbids the %s that the gate needs", call.name);
}

/* A filter can kill the process for a call that it does not expect. */
static bool check_filters(const struct errand_steps *steps, struct error *error)
{
    const struct errand *errand = steps->errand;
    uint64_t dispatch[4] = {0};
    struct proc_status status;
    seccomp_filters filters = {0};

    if (ptrace(GET_CALL_DISPATCH, steps->tid, sizeof(dispatch), dispatch) == 0 && dispatch[0])
        return error_set(error, "it intercepts its own system calls");
    if (!proc_read_status(steps->tid, &status))
        return error_set(error, "it has ended");
    if (status.seccomp_mode == SECCOMP_MODE_DISABLED || errand->has_own_filter)
        return true;

    bool allows =
        (seccomp_filters_read(steps->tid, &filters) || seccomp_filters_are_own(steps->tid) ||
         error_set(error, "it is under seccomp, and only a memtrace that has "
                          "CAP_SYS_ADMIN and no filter itself can read the rules")) &&
        is_allowed(&filters, opening_call(errand), error) &&
        is_allowed(&filters, closing_call(errand), error) &&
        (!is_primed(steps) || is_allowed(&filters, priming_call(steps), error)) &&
        (!is_stepped(steps) || is_allowed(&filters, unblocking_call(errand), error));
    VECTOR_FOR_EACH(call, &errand->calls)
        allows = allows && is_allowed(&filters, *call, error);
    seccomp_filters_free(&filters);
    return allows;
}

/* Adds the call's text to `texts`, which will lie at `texts_address`. */
static struct errand_instruction resolve(const struct errand_steps *steps, struct errand_call call,
                                         byte_list *texts, uint64_t texts_address)
{
    struct errand_instruction instruction = {call.number, .opens_file = call.opens_file};

    for (size_t i = 0; i < ARCH_ARGUMENT_REGISTERS; i++) {
        instruction.arguments[i] = call.arguments[i].value;
        if (call.arguments[i].kind == ERRAND_IN_ROOM)
            instruction.arguments[i] += steps->room;
        if (call.arguments[i].kind == ERRAND_FILE)
            instruction.file_mask |= 1U << i;
        if (call.arguments[i].kind == ERRAND_TEXT) {
            instruction.arguments[i] = texts_address + texts->count;
            vector_append(texts, (const uint8_t *)call.text, strlen(call.text) + 1);
        }
    }
    return instruction;
}

static bool write_memory(const struct errand_steps *steps, uint64_t address, const void *bytes,
                         size_t size)
{
    return pwrite(steps->errand->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static bool aim(const struct errand_steps *steps, uint64_t address)
{
    struct general_registers aimed = errand_code_aimed(&steps->resumed, address);

    return registers_write(steps->tid, &aimed);
}

/* It is open only until the thread's next calls. */
static void keep_file(const struct errand_steps *steps, int64_t descriptor)
{
    AUTO_FREE char *link = string_format("/proc/%u/fd/%ld", steps->tid, descriptor);
    int file = descriptor < 0 ? -1 : file_open_own(link);

    if (file >= 0)
        vector_push(steps->errand->files, file);
}

/*
 * Runs the thread until it stops at `end`, or for a reason of its own. An interruption that was
 * asked for just as it stopped anyway is still to come, and means nothing.
 */
static struct errand_stop step_to(const struct errand_steps *steps, uint64_t end)
{
    struct errand_stop stop = {ERRAND_RUNNING, .signal = 0};
    bool opens_file = false;

    while (ptrace(PTRACE_SYSCALL, steps->tid, 0, 0) == 0) {
        stop = errand_thread_await(steps->tid);
        if (stop.kind == ERRAND_LEAVES_CALL && opens_file && steps->errand->files)
            keep_file(steps, stop.result);
        opens_file = stop.kind == ERRAND_ENTERS_CALL && stop.call == SYS_memfd_create;
        if (stop.kind != ERRAND_ENTERS_CALL && stop.kind != ERRAND_INTERRUPTED &&
            (stop.kind != ERRAND_LEAVES_CALL || stop.position == end))
            break;
    }
    return stop;
}

static bool set_signal_mask(uint32_t tid, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &mask) == 0;
}

/*
 * For a thread that is leaving a call of the errand. It is taken to where the kernel delivers
 * signals, and there gets its registers back. The kernel then restarts or interrupts the program's
 * call.
 */
static bool hand_back(const struct errand_steps *steps)
{
    if (!registers_write_outside_call(steps->tid, &steps->resumed))
        return false;
    if (steps->was_waiting && ARCH_CALL_NUMBER_SET == 0 &&
        ptrace(PTRACE_INTERRUPT, steps->tid, 0, 0) == 0 &&
        ptrace(PTRACE_CONT, steps->tid, 0, 0) == 0 &&
        errand_thread_await(steps->tid).kind != ERRAND_RUNNING)
        registers_write(steps->tid, &steps->stopped);
    return true;
}

/* The same for a thread that is leaving the priming call, which then stands for the program's. */
static bool hand_back_primed(const struct errand_steps *steps)
{
    struct general_registers interrupted = errand_code_interrupted(&steps->resumed);

    if (!set_signal_mask(steps->tid, steps->signal_mask) ||
        ptrace(PTRACE_INTERRUPT, steps->tid, 0, 0) != 0 ||
        !registers_write(steps->tid, &interrupted))
        return false;
    if (ptrace(PTRACE_CONT, steps->tid, 0, 0) == 0)
        errand_thread_await(steps->tid);
    return true;
}

/* For a thread that a signal has stopped before the errand's first call. */
static bool turn_back(const struct errand_steps *steps)
{
    struct general_registers present;

    if (!registers_read(steps->tid, &present))
        return false;

    struct general_registers earlier = errand_code_turned_back(&steps->stopped, &present);
    if (!registers_write(steps->tid, &earlier))
        return false;
    if (ARCH_CALL_NUMBER_SET != 0 && steps->was_waiting)
        registers_hide_interruption(steps->tid, &(struct call_evidence){.was_wound = true});
    return true;
}

/* Reading the code back through the thread proves that it has not called exec meanwhile. */
static bool place_foothold(const struct errand_steps *steps, const byte_list *code)
{
    uint8_t seen[ERRAND_FOOTHOLD_BYTES];

    return code->count <= sizeof(seen) &&
           write_memory(steps, steps->foothold, code->items, code->count) &&
           proc_read_memory(steps->tid, steps->foothold, seen, code->count) ==
               (ssize_t)code->count &&
           memcmp(seen, code->items, code->count) == 0;
}

/* Only for a thread that is known to have left it, and not to come back. */
static void clear_foothold(const struct errand_steps *steps)
{
    write_memory(steps, steps->foothold, steps->covered, sizeof(steps->covered));
}

static struct errand_code write_opening(const struct errand_steps *steps)
{
    struct errand_instruction call = resolve(steps, opening_call(steps->errand), NULL, 0);

    return errand_code_write(&call, 1, &steps->resumed, (struct errand_place){steps->foothold, 0});
}

/* Sets `room`, and leaves the thread with registers that lead back to the program. */
static enum errand_outcome open_room(struct errand_steps *steps, const struct errand_code *code,
                                     struct error *error)
{
    struct errand_stop stop = {ERRAND_RUNNING, .signal = 0};
    enum errand_outcome outcome = ERRAND_FAILED;

    error_set(error, "its code cannot be written to through /proc/PID/mem");
    if (pread(steps->errand->memory, steps->covered, sizeof(steps->covered),
              (off_t)steps->foothold) == sizeof(steps->covered) &&
        place_foothold(steps, &code->bytes) && aim(steps, steps->foothold)) {
        /* A signal that only a call such as ppoll lets in stays pending until that has begun again.
         */
        set_signal_mask(steps->tid, steps->signal_mask);
        stop = step_to(steps, code->calls_end);
        error_set(error, "the thread that was to map the gate did not run in time");
    }
    if (stop.kind == ERRAND_RUNNING)
        return ERRAND_FAILED;
    if (stop.kind != ERRAND_LEAVES_CALL)
        outcome = ERRAND_TRY_AGAIN;
    else if (stop.result < 0)
        error_set_cause(error, (int)-stop.result, "it cannot map memory for the gate (%s)",
                        stop.result == -ENOMEM ? "its address space is full"
                                               : strerror((int)-stop.result));
    else
        outcome = ERRAND_UNDER_WAY;
    if (outcome == ERRAND_TRY_AGAIN)
        error_set(error, "a signal came while the gate was being mapped");
    steps->room = (uint64_t)stop.result;

    /* A signal's handler gets to interrupt the program's own call, as it would have. */
    bool has_left = outcome == ERRAND_FAILED ? hand_back(steps)
                    : outcome == ERRAND_TRY_AGAIN
                        ? turn_back(steps)
                        : registers_write_outside_call(steps->tid, &steps->resumed);
    if (has_left && (outcome != ERRAND_UNDER_WAY || !steps->way_back))
        clear_foothold(steps);
    return outcome;
}

/* Returns where the thread is after the last call, or 0. */
static uint64_t furnish_room(const struct errand_steps *steps)
{
    const struct errand *errand = steps->errand;
    const uint64_t start = steps->room + errand->room_bytes;
    const uint64_t mark = MARK;
    VECTOR(struct errand_instruction) calls = {0};
    byte_list bytes = {0};

    vector_append(&bytes, (const uint8_t *)&steps->signal_mask, sizeof(steps->signal_mask));
    VECTOR_FOR_EACH(call, &errand->calls) {
        if (!call->is_for_later)
            vector_push(&calls, resolve(steps, *call, &bytes, start));
    }
    vector_push(&calls, resolve(steps, closing_call(errand), &bytes, start));
    if (is_primed(steps))
        vector_push(&calls, resolve(steps, priming_call(steps), &bytes, start));
    if (is_stepped(steps))
        vector_push(&calls, resolve(steps, unblocking_call(errand), &bytes, start));

    while (bytes.count % sizeof(uint64_t))
        vector_push(&bytes, 0);

    uint64_t entry = start + bytes.count;
    struct errand_place place = {entry, steps->way_back};
    struct errand_code code = errand_code_write(calls.items, calls.count, &steps->resumed, place);
    /* After the priming call, the last is only for a thread whose tracer has died. */
    struct errand_code watched =
        errand_code_write(calls.items, calls.count - is_primed(steps), &steps->resumed, place);
    vector_append(&bytes, code.bytes.items, code.bytes.count);

    bool is_ready = errand->room_bytes + bytes.count <= mark_offset(errand) &&
                    write_memory(steps, steps->room + mark_offset(errand), &mark, sizeof(mark)) &&
                    write_memory(steps, start, bytes.items, bytes.count) && aim(steps, entry);
    vector_free(&watched.bytes);
    vector_free(&code.bytes);
    vector_free(&bytes);
    vector_free(&calls);
    return is_ready ? watched.calls_end : 0;
}

/* Whether the errand's calls would take values from the thread that it may still need. */
static bool would_lose_values(const struct errand_steps *steps)
{
    struct thread_place place = arch_thread_place(&steps->stopped);
    uint8_t nearby[2 * NEARBY_CODE_BYTES];

    if (place.is_in_call || !registers_are_fragile(steps->tid))
        return false;
    return !span_list_holds(&steps->errand->plain_code, place.position.pc) ||
           pread(steps->errand->memory, nearby, sizeof(nearby),
                 (off_t)(place.position.pc - NEARBY_CODE_BYTES)) != sizeof(nearby) ||
           arch_uses_fragile_values(nearby, sizeof(nearby));
}

/* Returns false if the thread cannot go on an errand from where it is. */
static bool take_leave(struct errand_steps *steps)
{
    const uint32_t tid = steps->tid;

    if (!errand_thread_can_leave(tid) || !registers_read(tid, &steps->stopped) ||
        ptrace(PTRACE_GETSIGMASK, tid, sizeof(steps->signal_mask), &steps->signal_mask) != 0 ||
        would_lose_values(steps))
        return false;
    steps->resumed =
        errand_code_resumed(&steps->stopped, errand_thread_await(tid).kind == ERRAND_INTERRUPTED);
    steps->was_waiting = errand_code_was_waiting(&steps->stopped);
    VECTOR_FOR_EACH(foothold, &steps->errand->footholds) {
        steps->foothold = *foothold;
        if (errand_code_reaches(*foothold, arch_thread_place(&steps->resumed).position.pc))
            return true;
    }
    return false;
}

/* For a thread whose room is open. */
static enum errand_outcome make_calls(const struct errand_steps *steps, struct error *error)
{
    uint64_t end = furnish_room(steps);

    if (end && !is_stepped(steps))
        return ERRAND_UNDER_WAY;
    error_set(error, end ? "it was stopped or killed while the gate was being mapped"
                         : "its code cannot be written to through /proc/PID/mem");
    if (end)
        set_signal_mask(steps->tid, UINT64_MAX);
    if ((end && step_to(steps, end).kind != ERRAND_LEAVES_CALL) ||
        !(end && is_primed(steps) ? hand_back_primed(steps) : hand_back(steps)))
        return ERRAND_FAILED;
    if (steps->way_back)
        clear_foothold(steps);
    return end ? ERRAND_DONE : ERRAND_FAILED;
}

enum errand_outcome errand_steps_take(struct errand_steps *steps, struct error *error)
{
    if (!take_leave(steps))
        return ERRAND_TRY_AGAIN;

    struct errand_code opening = write_opening(steps);
    steps->way_back = opening.way_back;

    enum errand_outcome outcome = !check_filters(steps, error)  ? ERRAND_FAILED
                                  : steps->errand->is_rehearsal ? ERRAND_DONE
                                                                : open_room(steps, &opening, error);
    vector_free(&opening.bytes);
    return outcome == ERRAND_UNDER_WAY ? make_calls(steps, error) : outcome;
}

bool errand_steps_await_end(const struct errand_steps *steps, struct error *error)
{
    const off_t address = (off_t)(steps->room + mark_offset(steps->errand));
    uint64_t end_ns = clock_now_ns() + END_PATIENCE_MS * MILLISECOND_NS;
    uint64_t mark;

    while (pread(steps->errand->memory, &mark, sizeof(mark), address) == sizeof(mark) &&
           mark == MARK) {
        if (clock_now_ns() > end_ns)
            return error_set(error, "the thread that was to map the gate did not run in time");
        clock_sleep_ns(POLL_NS);
    }
    return true;
}

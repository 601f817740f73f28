/*
 * Stops a thread in the call that the sink has picked. BPF holds the thread at every call that may
 * be picked, so it is still there when its event has been judged.
 */
#include <signal.h>

#include "capture/state.h"

uint32_t halting_awaited_types(const struct capture_options *options)
{
    uint32_t types = 0;

    if (options->awaited_calls & AWAIT_ALLOCATIONS)
        types |= 1 << WIRE_ALLOCATED | 1 << WIRE_REALLOC_ENDED;
    if (options->awaited_calls & AWAIT_RELEASES)
        types |= 1 << WIRE_FREED | 1 << WIRE_REALLOC_BEGUN | 1 << WIRE_REALLOC_ENDED;
    return options->awaited_calls ? types | 1 << WIRE_ANNOTATED : 0;
}

void capture_halt(struct capture *capture, uint32_t tid)
{
    capture->halt_tid = capture->halt_tid ?: tid;
}

bool halting_takes(struct capture *capture, const struct stop *stop)
{
    if (stop->kind != STOP_HOLD || stop->tid != capture->halt_tid)
        return false;
    capture->has_halted = true;
    return true;
}

bool capture_has_halted(const struct capture *capture)
{
    return capture->has_halted;
}

/* The signal takes the place of the hold, so the thread runs no further instruction. */
void halting_let_go(const struct capture *capture)
{
    if (capture->has_halted)
        supervisor_release(&(struct stop){.tid = capture->halt_tid, .signal = SIGSTOP});
}

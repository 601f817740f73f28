#include "capture/lone_pause.h"

#include "base/clock.h"
#include "capture/paused_image.h"

enum {
    GENTLE_TRIES = 2, /* after these, the pause interrupts the threads that it cannot hold */
    MAX_TRIES = 6,
    SMALLEST_BUFFER = 1 << 20,
};

static bool read_once(struct lone_pause *lone, struct pause *pause, struct error *error)
{
    struct process_image *image =
        paused_image_open(pause, lone->request.pid, lone->code, false, error);

    if (!image)
        return false;
    lone->read(lone->context, image);

    bool is_whole = paused_image_confirm(image, pause, error);

    live_image_close(image);
    return is_whole;
}

static bool try_in_turn(struct lone_pause *lone, struct error *error)
{
    for (int tries = 0;; tries++) {
        lone->request.insists = tries >= GENTLE_TRIES || lone->request.guard->cannot_hold;
        lone->request.spent_ns = lone->paused_ns;

        struct pause *pause = pause_begin(&lone->request);
        bool is_whole = read_once(lone, pause, error);
        enum pause_state state = is_whole ? PAUSE_IN_EFFECT : pause_check(pause);

        lone->paused_ns += pause_end(pause, false);
        if ((state != PAUSE_ESCAPED && state != PAUSE_LENT) || tries + 1 == MAX_TRIES)
            return is_whole;
        clock_sleep_ns((uint64_t)(tries + 1) * MILLISECOND_NS);
    }
}

bool lone_pause_run(struct lone_pause *pause, struct error *error)
{
    struct source *source = pause->open_source(
        &(struct source_options){.buffer_bytes = SMALLEST_BUFFER}, &(struct source_host){0}, error);

    if (!source)
        return false;
    pause->request.holds = source->holds;
    pause->request.guard = source->operations->open_pause_guard(source, error);

    bool is_whole = pause->request.guard && try_in_turn(pause, error);

    pause_guard_close(pause->request.guard);
    source->operations->close(source);
    return is_whole;
}

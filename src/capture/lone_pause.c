#include "capture/lone_pause.h"

#include "base/clock.h"
#include "capture/scan_forecast.h"
#include "inspect/live_image.h"

enum {
    GENTLE_TRIES = 2, /* after these, the pause interrupts the threads that it cannot hold */
    MAX_TRIES = 6,
    SMALLEST_BUFFER = 1 << 20,
};

static bool is_still_paused(void *pause)
{
    return pause_check(pause) == PAUSE_IN_EFFECT;
}

static bool read_once(struct lone_pause *lone, struct pause *pause, struct error *error)
{
    if (!pause_confirm(pause, error))
        return false;

    struct process_image *image =
        live_image_open(&(struct live_image_request){lone->request.pid, pause_copy_threads(pause),
                                                     lone->code, is_still_paused, pause, false},
                        error);

    if (!image)
        return false;
    lone->read(lone->context, image);

    bool is_whole = live_image_lacks_memory(image) ? scan_forecast_refuse_memory(error)
                    : live_image_is_gone(image)    ? error_set(error, "it ended during the pause")
                                                   : pause_confirm(pause, error);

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

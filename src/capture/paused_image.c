#include "capture/paused_image.h"

#include "capture/scan_forecast.h"

static bool is_still_paused(void *pause)
{
    return pause_check(pause) == PAUSE_IN_EFFECT;
}

struct process_image *paused_image_open(struct pause *pause, uint32_t pid,
                                        const struct code_map *code, bool is_ending,
                                        struct error *error)
{
    if (!pause_confirm(pause, error))
        return NULL;

    struct live_image_request request = {
        pid, pause_copy_threads(pause), code, is_still_paused, pause, is_ending};
    return live_image_open(&request, error);
}

bool paused_image_confirm(const struct process_image *image, struct pause *pause,
                          struct error *error)
{
    if (live_image_lacks_memory(image))
        return scan_forecast_refuse_memory(error);
    if (live_image_is_gone(image))
        return error_set(error, "it ended during the pause");
    return pause_confirm(pause, error);
}

#include "source/gate/settings.h"

#include <stddef.h>
#include <unistd.h>

bool settings_read(int memory, uint64_t state, struct gate_state *present)
{
    return pread(memory, present, sizeof(*present), (off_t)state) == sizeof(*present);
}

/* A new epoch discards the gate's samples. */
bool settings_write(int memory, uint64_t state, struct gate_wish wish)
{
    struct gate_state present;

    if (!settings_read(memory, state, &present))
        return false;

    struct gate_settings settings = {wish.interval, present.settings.epoch, wish.seed};
    if (!wish.keeps_samples || !settings.epoch)
        settings.epoch = settings.epoch % UINT16_MAX + 1;
    return pwrite(memory, &settings, sizeof(settings),
                  (off_t)(state + offsetof(struct gate_state, settings))) == sizeof(settings);
}

/* A slot that no thread has used has the stamp 0, so no revision is that. */
bool settings_announce(int memory, uint64_t state)
{
    struct gate_state present;

    if (!settings_read(memory, state, &present))
        return false;

    uint16_t revision = present.revision % UINT16_MAX + 1;
    return pwrite(memory, &revision, sizeof(revision),
                  (off_t)(state + offsetof(struct gate_state, revision))) == sizeof(revision);
}

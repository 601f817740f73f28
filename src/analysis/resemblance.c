#include "analysis/resemblance.h"

#include <sys/param.h>

enum {
    GUESSED_CLASSES = 64,
    /* glibc adds a word to a block and rounds that up, to whole pages if it has its own mapping. */
    ROUNDING = 24,
    SMALLEST_CLASS = 32,
    SMALLEST_MAPPED = 128 << 10,
    MAPPED_ROUNDING = 4096 + 32,
};

static bool looks_the_same(const struct profile_older *class, const struct profile_site *site)
{
    uint64_t size = site->figures.tally.live_bytes / site->figures.tally.live_blocks;
    const char *type = site->type_blocks ? site->labels.of[LABEL_TYPE] : NULL;
    uint64_t least = MAX(size + 8, SMALLEST_CLASS);

    if (type && (!class->type || strcmp(type, class->type) != 0))
        return false;
    return class->size >= least &&
           class->size < MAX(size + (size >= SMALLEST_MAPPED ? MAPPED_ROUNDING : ROUNDING),
                             SMALLEST_CLASS + 1);
}

void resemblance_find(const struct line_gains *gains, struct profile_process *process)
{
    size_t count = MIN(process->older.classes.count, GUESSED_CLASSES);

    for (uint32_t i = 0; count && i < process->sites.count; i++) {
        const struct profile_site *site = &process->sites.items[i];
        uint32_t line = gains->ranking.site_groups[i];

        if (site->storage != STORAGE_MALLOC || !site->figures.tally.live_blocks ||
            (gains->lines.items[line].grown_bytes <= 0 && !scan_leaked_bytes(&site->scan)))
            continue;
        for (struct profile_older *class = process->older.classes.items;
             class < process->older.classes.items + count; class ++) {
            const struct profile_site *known =
                class->resembles ? &process->sites.items[class->resembles - 1] : NULL;

            if (looks_the_same(class, site) &&
                (!known || site->figures.tally.live_bytes > known->figures.tally.live_bytes))
                class->resembles = i + 1;
        }
    }
}

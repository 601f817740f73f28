#include "gate/recorder/clearing.h"

enum {
    LOWEST_BLOCK = 64 << 10,
    PAGES_AT_ONCE = 128,
};

/* A program may use all of its old block, also beyond the size that it has asked for. */
size_t clearing_measure(const struct spliced_site *site, enum wire_action action, void *old_block)
{
    if (site->traits & SPLICED_IS_CUSTOM)
        return SIZE_MAX;
    if (action == WIRE_REALLOCATE && site->stand_in)
        return ((size_t(*)(void *))site->stand_in)(old_block) ?: SIZE_MAX;
    return action == WIRE_ALLOCATE || action == WIRE_ALLOCATE_OUT || action == WIRE_NEW ? 0
                                                                                        : SIZE_MAX;
}

/* Reading a page that was never written makes nothing resident, and such a page has no pointer. */
static void wipe_words(uint64_t start, uint64_t end)
{
    for (uint64_t *word = (uint64_t *)start; word < (uint64_t *)end; word++) {
        if (arch_untagged(*word) - LOWEST_BLOCK < (UINT64_C(1) << ARCH_WIDE_ADDRESS_BITS))
            *word = 0;
    }
}

static void wipe_resident(const struct room *room, uint64_t start, uint64_t end)
{
    const uint64_t page_bytes = room->settings.page_bytes;
    uint8_t is_resident[PAGES_AT_ONCE];

    while (start < end) {
        uint64_t page = start - start % page_bytes;
        size_t count = (end - page + page_bytes - 1) / page_bytes;

        count = count < PAGES_AT_ONCE ? count : PAGES_AT_ONCE;
        if (!system_find_resident(room, page, count, is_resident))
            return;
        for (size_t i = 0; i < count; i++, start = page) {
            page += page_bytes;
            if (is_resident[i] & 1)
                wipe_words(start, page < end ? page : end);
        }
    }
}

void clearing_wipe(const struct room *room, uint64_t start, uint64_t size)
{
    uint64_t end = (start + size) & ~UINT64_C(7);

    start = (start + 7) & ~UINT64_C(7);
    if (size <= 2 * (uint64_t)ARCH_MIN_PAGE_BYTES)
        wipe_words(start, end);
    else
        wipe_resident(room, start, end);
}

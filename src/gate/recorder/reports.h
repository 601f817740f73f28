/* The calls that change no block of the heap. A receipt says what is to be waited for. */
#pragma once

#include "gate/recorder/stacks.h"

#pragma GCC visibility push(hidden)

struct receipt reports_annotation(struct lane *lane, uint64_t *words,
                                  const struct spliced_site *site);
void reports_client_request(struct lane *lane, const uint64_t *words,
                            const struct spliced_site *site);
struct receipt reports_milestone(struct lane *lane, const uint64_t *words,
                                 const struct spliced_site *site);
struct receipt reports_libraries(struct lane *lane, const struct spliced_site *site);

ALWAYS_INLINE struct unwind_position site_caller(const uint64_t *words,
                                                 const struct spliced_site *site)
{
    return arch_caller_position(&words[site->return_address], words, site->preserved[0],
                                site->preserved[1]);
}

/* For a record that has been sent as its function was entered. */
ALWAYS_INLINE struct receipt site_receipt(struct lane *lane, uint64_t order, const uint64_t *words,
                                          const struct spliced_site *site)
{
    return writer_ask(lane, order, words, site->resumes_at,
                      (uint64_t)&words[ARCH_WORDS_TO_FUNCTION]);
}

ALWAYS_INLINE uint16_t awaited_flag(const struct lane *lane, unsigned type)
{
    return SELDOM(lane->room->settings.awaited_types >> type & 1) ? WIRE_AWAITED : 0;
}

#pragma GCC visibility pop

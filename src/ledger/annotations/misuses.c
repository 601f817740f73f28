#include "ledger/annotations/misuses.h"

#include "base/units.h"

void misuses_describe(const struct misuses *misuses, string_list *notes)
{
    static const char *const texts[MISUSE_COUNT] = {
        [MISUSE_NULL_NAME] = "with NULL for the name of a pool or scope",
        [MISUSE_UNREADABLE_TEXT] =
            "with a string that cannot be read, or runs into unmapped memory",
        [MISUSE_LONG_TEXT] = "with a string of over 511 bytes, which was cut; check its terminator",
        [MISUSE_STRAY_LEAVE] = "of memtrace_scope_leave outside any scope",
        [MISUSE_OPEN_SCOPE] = "of memtrace_scope_enter whose thread ended without leaving",
        [MISUSE_DEEP_SCOPE] = "of memtrace_scope_enter over 64 deep; check that each has its leave",
        [MISUSE_UNKNOWN_SCOPE] = "of memtrace_scope_close for a scope that was never entered",
        [MISUSE_UNKNOWN_BLOCK] =
            "of memtrace_tag or memtrace_move for an address where no block starts",
        [MISUSE_IMPOSSIBLE_BLOCK] = "with an impossible address or size, ignored",
        [MISUSE_REPEATED_BLOCK] =
            "that put a block where its pool had a live one, which was counted as freed",
        [MISUSE_UNKNOWN_STORAGE] = "with an unknown storage class, ignored",
        [MISUSE_HUGE_BATCH] =
            "of memtrace_alloc_many for over 262,144 blocks, ignored; split the batch",
        [MISUSE_UNREADABLE_BATCH] = "of memtrace_alloc_many whose array cannot be read to its end",
        [MISUSE_UNKNOWN_CALL] = "from a newer memtrace.h, ignored; use a newer memtrace",
        [MISUSE_NESTED_MEMPOOL] = "it has a mempool of mempools",
        [MISUSE_ASKED_MEMPOOL] = "it asks whether a mempool exists, and only valgrind answers",
    };

    for (size_t i = 0; i < MISUSE_COUNT; i++) {
        if (misuses->counts[i] && i >= MISUSE_NESTED_MEMPOOL)
            vector_push(
                notes,
                string_format("its MALLOCLIKE and mempool requests to valgrind are not honoured, "
                              "since %s; the leaks and bad frees of those blocks are unknown",
                              texts[i]));
        else if (misuses->counts[i])
            vector_push(notes,
                        string_format("memtrace.h: %s %s",
                                      format_counted(misuses->counts[i], "call").text, texts[i]));
    }
}

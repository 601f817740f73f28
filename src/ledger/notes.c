/* What a ledger has to say beside its figures: limits, misused annotations and unexplained memory.
 */
#include "base/units.h"
#include "ledger/state.h"

enum {
    NOTEWORTHY_GROWTH = 16 << 20
};

static void describe_limits(const struct ledger *ledger, string_list *notes)
{
    const struct ledger_limits *limits = &ledger->group->limits;
    const struct {
        size_t limit;
        const char *what;
    } rows[LIMIT_COUNT] = {
        [LIMIT_BLOCKS] = {limits->live_blocks, "live blocks; further ones count as dropped events"},
        [LIMIT_MAPPINGS] = {limits->mapping_pieces,
                            "mappings; further ones count as dropped events"},
        [LIMIT_SITES] = {limits->sites, "sites; further ones share a site without a stack"},
        [LIMIT_FINDINGS] = {limits->findings, "distinct findings; further ones are not listed"},
        [LIMIT_NAMES] = {limits->names,
                         "names of pools and scopes; calls with further ones are ignored"},
        [LIMIT_TAGS] = {limits->tags, "distinct tags; further ones read \"[past the limit]\""},
        [LIMIT_POOL_BLOCKS] = {limits->pool_blocks,
                               "live blocks in pools; further ones are not counted"},
        [LIMIT_ADAPTATIONS] = {limits->adaptations,
                               "distinct adaptations; further ones are not listed"},
        [LIMIT_CLOSED] = {limits->closed_blocks,
                          "closed blocks; a use of an older one is not seen"},
        [LIMIT_THREADS] = {limits->threads, "threads; counts of temporary blocks may be too high"},
    };

    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        if (ledger->reached[i])
            vector_push(notes, string_format("reached the limit of %s %s",
                                             format_count(rows[i].limit).text, rows[i].what));
    }
}

/* Allocators round up and keep free memory, so only a wide gap says anything. */
static void describe_unexplained_growth(const struct ledger *ledger, string_list *notes)
{
    uint64_t growth = ledger->peak_anonymous - ledger->first_anonymous;

    if (growth >
        NOTEWORTHY_GROWTH + 2 * ledger->peak_footprint + 10 * ledger->group->sampling.interval)
        vector_push(notes, string_format(
                               "resident memory grew by %s, and traced calls explain only "
                               "%s; if another allocator is at work, name it with --allocator",
                               format_size(growth).text, format_size(ledger->peak_footprint).text));
}

static void describe_misuses(const struct ledger *ledger, string_list *notes)
{
    static const char *const misuses[MISUSE_COUNT] = {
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
    };

    for (size_t i = 0; i < MISUSE_COUNT; i++) {
        if (ledger->misuses[i])
            vector_push(notes,
                        string_format("memtrace.h: %s %s",
                                      format_counted(ledger->misuses[i], "call").text, misuses[i]));
    }
}

void notes_describe(const struct ledger *ledger, string_list *notes)
{
    describe_limits(ledger, notes);
    describe_misuses(ledger, notes);
    describe_unexplained_growth(ledger, notes);
}

#include "ledger/heap/group.h"

#include "base/units.h"

const struct ledger_limits ledger_default_limits = {
    .live_blocks = 1 << 29,
    .closed_blocks = 1 << 17,
    .mapping_pieces = 1 << 22,
    .sites = 1 << 22,
    .findings = 10000,
    .threads = 1 << 17,
    .names = 1 << 14,
    .tags = 1 << 16,
    .pool_blocks = 1 << 27,
    .adaptations = 1 << 16,
};

void group_describe_limits(const struct ledger_group *group, const bool reached[LIMIT_COUNT],
                           string_list *notes)
{
    const struct ledger_limits *limits = &group->limits;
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
        if (reached[i])
            vector_push(notes, string_format("reached the limit of %s %s",
                                             format_count(rows[i].limit).text, rows[i].what));
    }
}

#include "ledger/summary.h"

#include "ledger/history.h"

static void add_site(struct ledger_summary *summary, const struct journal *journal,
                     const struct history *history, uint32_t index)
{
    struct site site = accounts_present_site(&journal->accounts, index);
    struct growth_history growth;

    if (!site_has_held_blocks(&site))
        return;
    if (site.worst_tick != journal->figures.ticks.worst)
        site.figures.in_ticks.worst_allocations = 0;

    bool has_growth = !history->is_gone && accounts_history(&journal->accounts, index, &growth);

    vector_push(&summary->sites,
                (struct ledger_site){
                    site.stack, site.storage, journal_labels(journal, index), site.figures, site.id,
                    history_age_ns(history, journal, &site, summary->figures.clock.elapsed_ns),
                    has_growth ? arena_copy(&summary->histories, &growth, sizeof(growth)) : NULL,
                    site.call.kind < CALL_SOME_NEW && !call_kind_only_releases(site.call.kind)
                        ? site.call.kind
                        : CALL_UNKNOWN});
}

struct ledger_summary summary_create(const struct journal *journal, const struct history *history,
                                     uint64_t now_ns)
{
    const struct accounts *accounts = &journal->accounts;
    struct ledger_summary summary = {.figures = journal->figures,
                                     .has_objects = journal->objects_book != 0};

    summary.figures.clock = history_clock_at(history, now_ns);
    for (size_t storage = 0; storage < STORAGE_POOLED; storage++)
        summary.figures.totals[storage] = accounts->books[storage].totals;
    for (uint32_t i = 0; i < accounts->sites.count; i++)
        add_site(&summary, journal, history, i);
    VECTOR_FOR_EACH(pool, &accounts->pools)
        vector_push(&summary.pools, (struct named_totals){pool->pool, pool->totals});
    vector_append(&summary.sizes, accounts->sizes.items, accounts->sizes.count);
    group_describe_limits(journal->group, journal->reached, &summary.notes);
    return summary;
}

void ledger_summary_free(struct ledger_summary *summary)
{
    vector_free(&summary->sites);
    arena_free(&summary->histories);
    vector_free(&summary->pools);
    vector_free(&summary->scopes);
    vector_free(&summary->adaptations);
    vector_free(&summary->findings);
    vector_free(&summary->timeline);
    vector_free(&summary->sizes);
    string_list_free(&summary->notes);
}

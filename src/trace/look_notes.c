#include "trace/look_notes.h"

#include <sys/param.h>

#include "base/whole.h"

struct toucher {
    uint64_t key; /* its stack plus one */
    size_t site;
    struct growth_history *history;
};

static void add_touch(struct ledger_site *site, struct growth_history *history,
                      const struct growth_clock *clock, const struct touch *touch,
                      uint64_t start_ns)
{
    struct tally *tally = &site->figures.tally;

    tally->live_blocks = ++tally->allocations;
    tally->live_bytes = tally->allocated_bytes += touch->bytes;
    for (uint32_t i = 0; i < clock->count; i++)
        history->live_bytes[i] +=
            start_ns + i * clock->interval_ns > touch->time_ns ? touch->bytes : 0;
}

void look_notes_add_touches(struct ledger_summary *summary, const struct look *look,
                            uint64_t start_ns)
{
    WORD_MAP(struct toucher) touchers = {0};

    VECTOR_FOR_EACH(touch, &look->touches) {
        struct toucher *toucher = word_map_obtain(&touchers, (uint64_t)touch->stack.value + 1);

        if (!toucher->history) {
            uint32_t id = summary->sites.count ? vector_last(&summary->sites)->id + 1 : 0;

            toucher->site = summary->sites.count;
            toucher->history = arena_copy(&summary->histories, &(struct growth_history){0},
                                          sizeof(*toucher->history));
            vector_push(&summary->sites,
                        (struct ledger_site){touch->stack, STORAGE_TOUCHED, .id = id,
                                             .history = toucher->history});
        }
        add_touch(&summary->sites.items[toucher->site], toucher->history, &summary->figures.clock,
                  touch, start_ns);
    }
    word_map_free(&touchers);
}

/* Samples stand for other blocks, and a site may have mapped more since the look. */
static struct site_residence residence_of(const struct ledger_site *site, const struct look *look)
{
    const struct looked_site *looked = word_map_find(&look->sites, (uint64_t)site->id + 1);
    uint64_t live_bytes = site->figures.tally.live_bytes;
    struct site_residence residence = looked ? looked->residence : (struct site_residence){0};

    if (!live_bytes || (site->storage != STORAGE_MALLOC && !storage_is_mapping(site->storage)))
        return (struct site_residence){0};
    residence.is_known = site->storage == STORAGE_MALLOC ? look->knows_blocks : looked != NULL;
    if (looked && looked->has_moved_on && !looked->measured_bytes)
        return (struct site_residence){.pinned_bytes = residence.pinned_bytes};
    if (looked && looked->measured_bytes && looked->measured_bytes != live_bytes)
        residence.untouched_bytes = whole_from((double)residence.untouched_bytes /
                                               (double)looked->measured_bytes * (double)live_bytes);
    residence.untouched_bytes = MIN(residence.untouched_bytes, live_bytes);
    return residence;
}

void look_notes_copy_sites(struct profile_process *process, const struct ledger_summary *summary,
                           const struct look *look)
{
    for (size_t i = 0; i < summary->sites.count; i++)
        process->sites.items[i].residence = residence_of(&summary->sites.items[i], look);
}

static int compare_classes(const void *left, const void *right)
{
    const struct older_class *a = *(const struct older_class *const *)left;
    const struct older_class *b = *(const struct older_class *const *)right;

    return ORDER(b->amount.bytes, a->amount.bytes) ?: ORDER(a, b);
}

static void copy_verdicts(struct profile *profile, struct profile_older *class, uint32_t index,
                          const struct scan_result *result, wanted_names *wanted)
{
    const struct scanned_site *scanned =
        word_map_find(&result->scan->sites, (uint64_t)result->scan->first_older + index + 1);

    if (!scanned)
        return;
    /* The scan has counted what the program may use of each block, which is a little less. */
    for (size_t i = 0; i < REACH_COUNT; i++) {
        uint64_t blocks = scanned->scan.figures.amounts[i].blocks;

        class->scan.amounts[i] =
            (struct amount){blocks, blocks * (class->amount.bytes / class->amount.blocks)};
    }
    if (!scanned->scan.path || !scanned->scan.path->found)
        return;

    struct root_edge root = scanned->scan.path->root;

    /* With the heap known, the memory that no trace has seen is the program's mappings. */
    root.kind = root.kind == ROOT_OLDER ? ROOT_MAPPING : root.kind;
    class->holder = scan_notes_copy_root(profile, result, &root, wanted);
}

void look_notes_copy_older(struct profile *profile, struct profile_process *process,
                           const struct older *older, const struct scan_result *result,
                           wanted_names *wanted)
{
    VECTOR(const struct older_class *) order = {0};

    process->older.is_known = older->is_known;
    process->older.is_scanned = result && result->scan->first_older && !result->scan->reached_limit;
    VECTOR_FOR_EACH(class, &older->classes) {
        if (class->amount.blocks)
            vector_push(&order, class);
    }
    vector_sort(&order, compare_classes);
    vector_reserve(&process->older.classes, order.count);
    VECTOR_FOR_EACH(each, &order) {
        const struct older_class *class = *each;

        vector_push(&process->older.classes,
                    (struct profile_older){.size = class->size,
                                           .amount = class->amount,
                                           .pinned_bytes = class->pinned_bytes});

        struct profile_older *copy = vector_last(&process->older.classes);
        const char *mangled = class->type ? older->types.items[class->type - 1].mangled : NULL;

        if (mangled)
            vector_push(wanted, (struct wanted_name){
                                    &copy->type, .is_type = true,
                                    .mangled_type = interner_string(&profile->strings, mangled)});
        if (process->older.is_scanned)
            copy_verdicts(profile, copy, (uint32_t)(class - older->classes.items), result, wanted);
    }
    vector_free(&order);
}

#include "report/text_sites.h"

#include "analysis/workers.h"
#include "report/text_annotations.h"
#include "report/text_callers.h"
#include "report/text_list.h"
#include "report/text_resident.h"

static void print_live_heading(struct page *page, const struct profile_process *process)
{
    const struct tally whole = profile_process_heap(process);
    const struct tally *heap = &whole;
    struct coverage coverage = coverage_of_process(process);
    enum ending ending = process->facts.ending;

    page_print(page, STYLE_HEADING, "%s  ",
               process->facts.was_let_go ? "LIVE WHEN LET GO"
               : ending == ENDING_NONE   ? "LIVE NOW"
               : ending == ENDING_EXEC   ? "LIVE AT EXEC"
                                         : "LIVE AT EXIT");
    if (coverage.blind_processes)
        page_print(page, STYLE_WARNING, "unknown, since no allocator was traced,");
    else if (!heap->live_blocks && page->profile->sample_interval)
        page_print(page, STYLE_WARNING, "no sampled block, so probably under %s,",
                   format_size(estimate_unseen_bytes(page->profile->sample_interval)).text);
    else if (!heap->live_blocks && !coverage_is_whole(&coverage))
        page_print(page, STYLE_WARNING,
                   "unknown: no traced block is live, but not all were traced,");
    else
        page_print(page, STYLE_PLAIN, "%s in %s, of %s", format_size(heap->live_bytes).text,
                   format_counted(heap->live_blocks, "block").text,
                   format_counted(heap->allocations, "allocation").text);
}

static void print_heading(struct page *page, const struct profile_process *process,
                          enum sort_key key)
{
    const struct totals *heap = &process->figures.totals[STORAGE_MALLOC];
    const struct totals objects = profile_process_objects(process);
    const struct tally whole = profile_process_heap(process);

    if (key == SORT_LIVE || key >= SORT_LOST ||
        (!process->facts.allocators.count && !heap->peak_bytes)) {
        print_live_heading(page, process);
    } else if (key == SORT_PEAK) {
        page_print(page, STYLE_HEADING, "PEAK  ");
        page_print(page, STYLE_PLAIN, "%s after %s", format_size(heap->peak_bytes).text,
                   format_duration(heap->peak_time_ns - process->facts.start_ns).text);
        if (objects.peak_bytes)
            page_print(page, STYLE_PLAIN, ", and %s of Python's objects after %s",
                       format_size(objects.peak_bytes).text,
                       format_duration(objects.peak_time_ns - process->facts.start_ns).text);
    } else {
        page_print(page, STYLE_HEADING, "%s  ",
                   key == SORT_TEMPORARY ? "TEMPORARY BLOCKS"
                   : key == SORT_COUNT   ? "ALLOCATIONS"
                                         : "BYTES ALLOCATED");
        page_print(page, STYLE_PLAIN, "of %s and %s",
                   format_counted(whole.allocations, "allocation").text,
                   format_size(whole.allocated_bytes).text);
    }
}

static void print_mapped(struct page *page, const struct profile_process *process,
                         enum storage storage, bool brief)
{
    const struct totals *mapped = &process->figures.totals[storage];
    const struct totals *heap = &process->figures.totals[STORAGE_MALLOC];
    bool show_peak = page->options->sort == SORT_PEAK || !mapped->tally.live_bytes;

    if (!mapped->peak_bytes)
        return;
    page_end_line(page);
    page_print(page, STYLE_HEADING, "%s  ", storage == STORAGE_SHARED ? "SHARED" : "MAPPED");
    page_print(page, STYLE_PLAIN, "%s in %s, beside the heap; peak %s%s",
               format_size(mapped->tally.live_bytes).text,
               format_counted(mapped->tally.live_blocks, "mapping").text,
               format_size(mapped->peak_bytes).text, show_peak ? ", made of" : "");
    page_end_line(page);
    text_list(page,
              &(struct list){process, storage, show_peak ? SORT_PEAK : SORT_LIVE, brief ? 1 : 2,
                             mapped->tally.live_bytes > heap->tally.live_bytes, NULL});
}

static void print_by_verdict(struct page *page, const struct profile_process *process, bool brief)
{
    size_t fitting = brief ? 2 : 3;
    bool crowded =
        (page->has_listed_lost && process->scanned) ||
        text_list(page, &(struct list){process, STORAGE_MALLOC, SORT_LOST, fitting, true, "LOST"});

    crowded |= text_list(page, &(struct list){process, STORAGE_OWN, SORT_LOST_MAPPINGS, fitting - 1,
                                              true, "LOST MAPPINGS"});
    crowded |= text_list(
        page, &(struct list){process, STORAGE_OWN, SORT_GROWING, fitting, true, "GROWING"});
    text_list(page, &(struct list){process, STORAGE_MALLOC, SORT_STEADY,
                                   crowded ? fitting - 1 : fitting + 1, true, "STEADY"});
    if (page->profile->sample_interval)
        text_list(page, &(struct list){process, STORAGE_MALLOC, SORT_UNDECIDED, fitting, true,
                                       "UNDECIDED"});
}

static void print_annotated(struct page *page, const struct profile_process *process, bool brief)
{
    struct scan_figures scan = profile_process_pool_scan(process, NULL);
    enum sort_key key = page->options->sort;

    if (key == SORT_LOST || (key == SORT_LIVE && profile_process_pools(process).tally.live_bytes ==
                                                     scan_leaked_bytes(&scan)))
        key = SORT_PEAK;
    if (process->pools.count > (profile_process_objects(process).peak_bytes > 0)) {
        text_named_totals(page, &process->pools, "POOLS",
                          "not added to the heap, in which they may lie");
        if (profile_process_knows_lost(process))
            text_list(page, &(struct list){process, STORAGE_POOLED, SORT_LOST, brief ? 2 : 3, true,
                                           "LOST IN POOLS"});
        text_list(page, &(struct list){process, STORAGE_POOLS, key, brief ? 2 : 3, true,
                                       key == SORT_PEAK   ? "AT THEIR PEAKS"
                                       : key == SORT_LIVE ? "LIVE IN POOLS"
                                                          : NULL});
    }
    if (process->scopes.count)
        text_named_totals(page, &process->scopes, "SCOPES",
                          page->profile->filter ? "of all sites" : "");
    if (process->figures.ticks.ended)
        text_ticks(page, process);
    if (process->adaptations.count)
        text_adaptations(page, process);
}

/* Samples of first touches are in no total, so they are added up here. */
static struct totals totals_of(const struct profile_process *process, enum storage storage)
{
    struct totals totals = storage == STORAGE_POOLS ? profile_process_pools(process)
                                                    : process->figures.totals[storage];

    VECTOR_FOR_EACH(site, &process->sites) {
        if (storage == STORAGE_TOUCHED && site->storage == storage)
            totals.peak_bytes = totals.tally.live_bytes += site->figures.tally.live_bytes;
    }
    return totals;
}

/* With --storage, one list of that storage takes the place of all others. */
static void print_storage(struct page *page, const struct profile_process *process, bool brief)
{
    const struct text_options *options = page->options;
    struct totals totals = totals_of(process, options->storage);

    page_end_line(page);
    page_print(page, STYLE_HEADING, "STORAGE %s  ", words_for_storage(options->storage));
    page_print(page, STYLE_PLAIN, "%s live, %s %s, in ", format_size(totals.tally.live_bytes).text,
               storage_is_pool(options->storage) && process->pools.count > 1
                   ? "the pools' peaks add up to"
                   : "peak",
               format_size(totals.peak_bytes).text);
    page_process_name(page, &process->facts);
    page_print(page, STYLE_PLAIN, "; by %s", sort_key_names[options->sort]);
    page_end_line(page);
    if (options->grouping == GROUP_CALLERS)
        text_callers(page, &(struct ranking_request){page->profile, process, options->storage,
                                                     options->sort, GROUP_LINE});
    else
        text_list(page, &(struct list){process, options->storage, options->sort, brief ? 3 : 5,
                                       true, NULL});
}

static void print_live(struct page *page, const struct profile_process *process, size_t workers,
                       bool brief)
{
    enum sort_key key = page->options->sort;

    page_end_line(page);
    print_heading(page, process, key);
    page_print(page, STYLE_PLAIN, " in ");
    if (workers > 1) {
        page_print(page, STYLE_PLAIN, "%s workers of ", format_count(workers).text);
        page_print(page, STYLE_NAME, "%s", process->facts.comm);
        page_print(page, STYLE_PLAIN, ", the children of pid %u", process->facts.parent_pid);
    } else {
        page_process_name(page, &process->facts);
        page_print(page, STYLE_PLAIN, ", ");
        page_ending(page, &process->facts);
    }
    if (process->scanned && process->facts.ending == ENDING_NONE)
        page_print(page, STYLE_PLAIN, "; paused %s%s for the scan",
                   format_duration(process->figures.pause_ns).text, workers > 1 ? " in all" : "");
    page_end_line(page);
    if (page->options->grouping == GROUP_CALLERS)
        text_callers(page, &(struct ranking_request){page->profile, process, STORAGE_MALLOC, key,
                                                     GROUP_LINE});
    else if (key == SORT_LIVE)
        print_by_verdict(page, process, brief);
    else
        text_list(page, &(struct list){process, key == SORT_GROWTH ? STORAGE_OWN : STORAGE_MALLOC,
                                       key, brief ? 3 : 5, true,
                                       key == SORT_LOST     ? "LOST"
                                       : key == SORT_GROWTH ? "GAINED"
                                                            : NULL});
}

static void print_residence(struct page *page, const struct profile_process *process,
                            bool names_process, bool brief)
{
    text_resident(page, process, names_process);
    if (text_resident_is_fragmented(process) && process->facts.ending != ENDING_CODE)
        text_list(page, &(struct list){process, STORAGE_MALLOC, SORT_PINNED, brief ? 1 : 2, true,
                                       "FREE HEAP PINNED BY LIVE BLOCKS"});
    text_older(page, process, brief ? 2 : 3);
}

static void print_process(struct page *page, const struct profile_process *process, bool brief)
{
    print_live(page, process, 1, brief);
    print_residence(page, process, false, brief);
    if (page->options->sort != SORT_PEAK &&
        (process->figures.totals[STORAGE_MALLOC].peak_bytes || process->facts.has_objects)) {
        page_end_line(page);
        print_heading(page, process, SORT_PEAK);
        page_end_line(page);
        /* Python frees its objects as it exits, so only their peak is left to tell of them. */
        text_list(page,
                  &(struct list){process, STORAGE_MALLOC, SORT_PEAK, brief ? 2 : 3,
                                 process->facts.has_objects && process->facts.ending == ENDING_CODE,
                                 NULL});
    }
    print_mapped(page, process, STORAGE_MAPPED, brief);
    print_mapped(page, process, STORAGE_SHARED, brief);
    print_annotated(page, process, brief);
}

/* Workers share pages, and their peaks do not coincide, so only the first one's resident memory
 * follows. */
static void print_workers(struct page *page, const process_order *workers, bool brief)
{
    struct arena arena = {0};
    struct profile_process merged = workers_merge(page->folding, page->profile, workers, &arena);

    print_live(page, &merged, workers->count, brief);
    print_residence(page, workers->items[0], true, brief);
    profile_process_free(&merged);
    arena_free(&arena);
}

bool text_sites_can_merge(const struct text_options *options)
{
    return options->storage == STORAGE_MALLOC && options->sort != SORT_PEAK;
}

void text_sites(struct page *page, const process_order *workers, bool brief)
{
    const struct profile_process *process = workers->items[0];

    if (workers->count > 1) {
        print_workers(page, workers, brief);
    } else if (page->options->storage == STORAGE_MALLOC) {
        print_process(page, process, brief);
    } else {
        print_storage(page, process, brief);
        if (storage_is_pool(page->options->storage) && process->pools.count)
            text_named_totals(page, &process->pools, "POOLS", "");
    }
}

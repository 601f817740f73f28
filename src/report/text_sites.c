#include "report/text_sites.h"

#include "analysis/coverage.h"
#include "analysis/short_name.h"
#include "base/text.h"
#include "base/units.h"
#include "report/text_annotations.h"
#include "report/text_callers.h"
#include "report/text_verdicts.h"

enum {
    DETAIL_COLUMN = 12,
    NEAR_CALLERS = 8,
    MAX_TYPE_COLUMNS = 40,
};

struct list {
    const struct profile_process *process;
    enum storage storage;
    enum sort_key key;
    size_t fitting; /* entries that fit the first screen */
    bool detailed;
    const char *title; /* printed with the total, unless the list is empty; may be NULL */
};

static void print_measure(struct page *page, const struct list *list, const struct ranking *ranking,
                          const struct site_group *group)
{
    const struct tally *tally = &group->figures.tally;
    const char *block = group->heaviest->storage == STORAGE_MAPPED ? "mapping" : "block";
    const struct amount *amounts = group->scan.amounts;
    const struct profile_site *site = group->heaviest;
    const char *found_type = site->labels.of[LABEL_TYPE];
    uint64_t blocks = tally->live_blocks;

    if (list->key == SORT_LOST)
        blocks = amounts[REACH_LOST].blocks + group->holds.blocks;
    else if (list->key > SORT_KEY_COUNT)
        blocks -= amounts[REACH_LOST].blocks + amounts[REACH_INDIRECT].blocks +
                  amounts[REACH_SUPPRESSED].blocks;

    page_print(page, STYLE_PLAIN, "  (");
    if (sort_variance(&group->figures, list->key) > 0)
        page_print(
            page, STYLE_WARNING, "%s, ",
            words_for_bounds(group->weight, sort_variance(&group->figures, list->key), list->key)
                .text);
    page_print(page, STYLE_PLAIN, "%s", format_share(group->weight, ranking->total_weight).text);
    if (list->key == SORT_LIVE || list->key >= SORT_LOST)
        page_print(page, STYLE_PLAIN, ", %s", format_counted(blocks, block).text);
    else if (list->key == SORT_COUNT)
        page_print(page, STYLE_PLAIN, ", %s", format_size(tally->allocated_bytes).text);
    else if (list->key != SORT_PEAK)
        page_print(page, STYLE_PLAIN, ", %s",
                   format_counted(tally->allocations, "allocation").text);
    if (group->paths > 1 || page->options->grouping == GROUP_FUNCTION ||
        page->options->grouping == GROUP_MODULE)
        page_print(page, STYLE_PLAIN, ", %s",
                   format_counted(group->paths, group->mixed_labels ? "site" : "stack").text);
    if (group->heaviest->number)
        page_print(page, STYLE_PLAIN, ", site %u", group->heaviest->number);
    page_print(page, STYLE_PLAIN, ")");
    if (site->type_blocks && found_type && list->detailed &&
        page->options->grouping != GROUP_TYPE) {
        AUTO_FREE char *type = strlen(found_type) > MAX_TYPE_COLUMNS ? short_name(found_type)
                                                                     : string_copy(found_type);

        page_print(page, STYLE_NAME, "  %s%s",
                   site->type_blocks < site->figures.tally.live_blocks ? "such as " : "", type);
    }
}

/* Those that the program has given, and that the entry is not named for. */
static void print_labels(struct page *page, const struct site_group *group)
{
    enum grouping grouping = page->options->grouping;
    struct labels labels = group->heaviest->labels;

    if (group->heaviest->type_blocks)
        labels.of[LABEL_TYPE] = NULL;
    if (grouping_is_by_label(grouping) && grouping != GROUP_STORAGE)
        labels.of[grouping - GROUP_POOL] = NULL;

    AUTO_FREE char *words = words_for_labels(&labels);

    if (!*words)
        return;
    page_indent(page, DETAIL_COLUMN);
    page_print(page, STYLE_FAINT, "%s", group->mixed_labels ? "such as " : "");
    page_print(page, STYLE_PLAIN, "%s", words);
    if (group->heaviest->storage > STORAGE_POOLED)
        page_print(page, STYLE_FAINT, " (%s)", storage_names[group->heaviest->storage]);
    page_end_line(page);
}

/* What the blamed line called, and who called it along the heaviest path. */
static void print_context(struct page *page, const struct site_group *group)
{
    const struct profile_stack *stack = &group->heaviest->stack;
    size_t depth = group->blamed_depth;
    const char *callee = depth ? folding_name(page->folding, stack->frames[depth - 1]) : NULL;
    frame_indexes callers = folding_callers(page->folding, stack, depth, 1);
    bool has_callers = callers.count > 0;

    vector_free(&callers);
    if (!callee && !has_callers && (stack->complete || !stack->depth))
        return;
    page_indent(page, DETAIL_COLUMN);
    if (callee)
        page_print(page, STYLE_FAINT, "via %s%s", callee, has_callers ? ", " : "");
    page_callers(page, stack, depth, group->paths > 1 ? "largest stack from " : "from ");
    page_end_line(page);
}

/* An offset alone says nothing, so a one-line entry borrows the nearest caller's name. */
static void print_named_caller(struct page *page, const struct site_group *group)
{
    const struct profile_stack *stack = &group->heaviest->stack;

    if (!stack->depth || folding_name(page->folding, stack->frames[group->blamed_depth]))
        return;

    frame_indexes callers =
        folding_callers(page->folding, stack, group->blamed_depth, NEAR_CALLERS);
    VECTOR_FOR_EACH(caller, &callers) {
        if (folding_name(page->folding, *caller)) {
            page_print(page, STYLE_FAINT, "  below %s", folding_name(page->folding, *caller));
            break;
        }
    }
    vector_free(&callers);
}

/* An entry for a whole function, module or label says which of its lines is the largest. */
static void print_wide_group(struct page *page, const struct list *list,
                             const struct ranking *ranking, const struct site_group *group)
{
    bool by_label = grouping_is_by_label(page->options->grouping);

    if (group->key.name)
        page_print(page, STYLE_NAME, "%s%s", group->key.name, by_label ? "" : "  ");
    if (!by_label)
        page_print(page, STYLE_PLACE, "%s",
                   path_basename(group->key.file_or_module ?: "[unknown]"));
    print_measure(page, list, ranking, group);
    page_end_line(page);
    if (!list->detailed)
        return;
    page_indent(page, DETAIL_COLUMN);
    page_print(page, STYLE_FAINT, "largest at ");
    page_frame(page, &group->heaviest->stack, group->blamed_depth);
    page_end_line(page);
    print_labels(page, group);
    if (list->key >= SORT_LOST)
        text_evidence(page, list->process, group, list->key, DETAIL_COLUMN);
}

static void print_group(struct page *page, const struct list *list, const struct ranking *ranking,
                        const struct site_group *group)
{
    const struct profile_stack *stack = &group->heaviest->stack;

    AUTO_FREE char *weight =
        string_format("%s%s", sort_variance(&group->figures, list->key) > 0 ? "~" : "",
                      words_for_weight(group->weight, list->key).text);

    page_print(page, STYLE_HEADING, "%10s  ", weight);
    if (page->options->grouping == GROUP_MODULE || grouping_is_by_label(page->options->grouping) ||
        (page->options->grouping == GROUP_FUNCTION && group->key.name)) {
        print_wide_group(page, list, ranking, group);
        return;
    }
    page_frame(page, stack, group->blamed_depth);
    print_measure(page, list, ranking, group);
    if (!list->detailed && !page->options->folding.unfold)
        print_named_caller(page, group);
    page_end_line(page);
    if (page->options->folding.unfold) {
        page_whole_stack(page, stack, 1, DETAIL_COLUMN);
    } else if (list->detailed && stack->depth) {
        page_source(page, list->process,
                    profile_frame_at(page->profile, stack, group->blamed_depth), DETAIL_COLUMN);
        print_context(page, group);
    }
    if (list->detailed)
        print_labels(page, group);
    if (list->detailed && list->key >= SORT_LOST)
        text_evidence(page, list->process, group, list->key, DETAIL_COLUMN);
}

/* Returns whether it had entries. */
static bool print_list(struct page *page, const struct list *list)
{
    enum grouping grouping = page->options->grouping;
    struct ranking_request request = {
        page->profile, list->process, list->storage, list->key,
        grouping == GROUP_LINE && page->options->folding.unfold ? GROUP_STACK : grouping};
    struct ranking ranking = ranking_create(page->folding, &request);
    size_t limit = page_limit(page, list->fitting);
    bool has_entries = ranking.groups.count > 0;

    if (has_entries && list->title) {
        page_print(page, list->key == SORT_LOST ? STYLE_ALARM : STYLE_HEADING, "%s  ", list->title);
        page_print(page, STYLE_PLAIN, "%s", format_size(ranking.total_weight).text);
        page_end_line(page);
    }

    for (size_t i = 0; i < ranking.groups.count && i < limit; i++)
        print_group(page, list, &ranking, &ranking.groups.items[i]);
    if (ranking.groups.count > limit) {
        page_print(page, STYLE_FAINT, "%10s  in %s",
                   words_for_weight(ranking_remainder(&ranking, limit), list->key).text,
                   format_counted(ranking.groups.count - limit, "more place").text);
        page_end_line(page);
    }
    ranking_free(&ranking);
    return has_entries;
}

static void print_live_heading(struct page *page, const struct profile_process *process)
{
    const struct tally *heap = &process->figures.totals[STORAGE_MALLOC].tally;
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

    if (key == SORT_LIVE || key >= SORT_LOST ||
        (!process->facts.allocators.count && !heap->peak_bytes)) {
        print_live_heading(page, process);
    } else if (key == SORT_PEAK) {
        page_print(page, STYLE_HEADING, "PEAK  ");
        page_print(page, STYLE_PLAIN, "%s after %s", format_size(heap->peak_bytes).text,
                   format_duration(heap->peak_time_ns - process->facts.start_ns).text);
    } else {
        page_print(page, STYLE_HEADING, "%s  ",
                   key == SORT_TEMPORARY ? "TEMPORARY BLOCKS"
                   : key == SORT_COUNT   ? "ALLOCATIONS"
                                         : "BYTES ALLOCATED");
        page_print(page, STYLE_PLAIN, "of %s and %s",
                   format_counted(heap->tally.allocations, "allocation").text,
                   format_size(heap->tally.allocated_bytes).text);
    }
}

static void print_mapped(struct page *page, const struct profile_process *process, bool brief)
{
    const struct totals *mapped = &process->figures.totals[STORAGE_MAPPED];
    const struct totals *heap = &process->figures.totals[STORAGE_MALLOC];
    bool show_peak = page->options->sort == SORT_PEAK || !mapped->tally.live_bytes;

    if (!mapped->peak_bytes)
        return;
    page_end_line(page);
    page_print(page, STYLE_HEADING, "MAPPED  ");
    page_print(page, STYLE_PLAIN, "%s in %s, beside the heap; peak %s%s",
               format_size(mapped->tally.live_bytes).text,
               format_counted(mapped->tally.live_blocks, "mapping").text,
               format_size(mapped->peak_bytes).text, show_peak ? ", made of" : "");
    page_end_line(page);
    print_list(page, &(struct list){process, STORAGE_MAPPED, show_peak ? SORT_PEAK : SORT_LIVE,
                                    brief ? 1 : 2,
                                    mapped->tally.live_bytes > heap->tally.live_bytes, NULL});
}

static void print_by_verdict(struct page *page, const struct profile_process *process, bool brief)
{
    size_t fitting = brief ? 2 : 3;
    bool crowded =
        print_list(page, &(struct list){process, STORAGE_MALLOC, SORT_LOST, fitting, true, "LOST"});

    crowded |= print_list(
        page, &(struct list){process, STORAGE_OWN, SORT_GROWING, fitting, true, "GROWING"});
    print_list(page, &(struct list){process, STORAGE_MALLOC, SORT_STEADY,
                                    crowded ? fitting - 1 : fitting + 1, true, "STEADY"});
    if (page->profile->sample_interval)
        print_list(page, &(struct list){process, STORAGE_MALLOC, SORT_UNDECIDED, fitting, true,
                                        "UNDECIDED"});
}

static void print_annotated(struct page *page, const struct profile_process *process, bool brief)
{
    enum sort_key key = page->options->sort;

    if (key == SORT_LOST || (key == SORT_LIVE && !profile_process_pools(process).tally.live_bytes))
        key = SORT_PEAK;
    if (process->pools.count) {
        text_named_totals(page, &process->pools, "POOLS",
                          "not added to the heap, in which they may lie");
        print_list(page, &(struct list){process, STORAGE_POOLS, key, brief ? 2 : 3, true,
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

/* With --storage, one list of that storage takes the place of all others. */
static void print_storage(struct page *page, const struct profile_process *process, bool brief)
{
    const struct text_options *options = page->options;
    struct totals totals = options->storage == STORAGE_POOLS
                               ? profile_process_pools(process)
                               : process->figures.totals[options->storage];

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
        print_list(page, &(struct list){process, options->storage, options->sort, brief ? 3 : 5,
                                        true, NULL});
}

void text_sites(struct page *page, const struct profile_process *process, bool brief)
{
    enum sort_key key = page->options->sort;

    if (page->options->storage != STORAGE_MALLOC) {
        print_storage(page, process, brief);
        if (storage_is_pool(page->options->storage) && process->pools.count)
            text_named_totals(page, &process->pools, "POOLS", "");
        return;
    }
    page_end_line(page);
    print_heading(page, process, key);
    page_print(page, STYLE_PLAIN, " in ");
    page_process_name(page, &process->facts);
    page_print(page, STYLE_PLAIN, ", ");
    page_ending(page, &process->facts);
    if (process->scanned && process->facts.ending == ENDING_NONE)
        page_print(page, STYLE_PLAIN, "; paused %s for the scan",
                   format_duration(process->figures.pause_ns).text);
    page_end_line(page);
    if (page->options->grouping == GROUP_CALLERS)
        text_callers(page, &(struct ranking_request){page->profile, process, STORAGE_MALLOC, key,
                                                     GROUP_LINE});
    else if (key == SORT_LIVE)
        print_by_verdict(page, process, brief);
    else
        print_list(page, &(struct list){process, key == SORT_GROWTH ? STORAGE_OWN : STORAGE_MALLOC,
                                        key, brief ? 3 : 5, true,
                                        key == SORT_LOST     ? "LOST"
                                        : key == SORT_GROWTH ? "GAINED"
                                                             : NULL});

    if (key != SORT_PEAK && process->figures.totals[STORAGE_MALLOC].peak_bytes) {
        page_end_line(page);
        print_heading(page, process, SORT_PEAK);
        page_end_line(page);
        print_list(page,
                   &(struct list){process, STORAGE_MALLOC, SORT_PEAK, brief ? 2 : 3, false, NULL});
    }
    print_mapped(page, process, brief);
    print_annotated(page, process, brief);
}

#include "report/text_list.h"

#include "analysis/short_name.h"
#include "base/text.h"
#include "report/text_verdicts.h"

enum {
    DETAIL_COLUMN = 12,
    NEAR_CALLERS = 8,
    MAX_TYPE_COLUMNS = 40,
};

static void print_object_type(struct page *page, const struct list *list,
                              const struct ranking *ranking, const struct site_group *group)
{
    uint64_t blocks;
    const char *type = ranking_commonest_type(ranking, list->process, group, &blocks);

    page_print(page, STYLE_PLAIN, "  objects%s",
               !type                                                  ? ""
               : blocks < group->figures.tally.live_blocks || !blocks ? " such as "
                                                                      : " of type ");
    if (type)
        page_print(page, STYLE_NAME, "%s", type);
}

void text_list_type(struct page *page, const struct profile_site *site)
{
    const char *found = site->labels.of[LABEL_TYPE];

    if (!site->type_blocks || !found)
        return;

    AUTO_FREE char *type =
        strlen(found) > MAX_TYPE_COLUMNS ? short_name(found) : string_copy(found);

    page_print(page, STYLE_NAME, "  %s%s",
               site->type_blocks < site->figures.tally.live_blocks ? "such as " : "", type);
}

static void print_measure(struct page *page, const struct list *list, const struct ranking *ranking,
                          const struct site_group *group)
{
    const struct tally *tally = &group->figures.tally;
    enum storage storage = group->heaviest->storage;
    const char *block = storage_is_mapping(storage)  ? "mapping"
                        : storage == STORAGE_TOUCHED ? "sample"
                                                     : "block";
    const struct amount *amounts = group->scan.amounts;
    const struct profile_site *site = group->heaviest;
    uint64_t blocks = tally->live_blocks;

    if (list->key == SORT_LOST)
        blocks = amounts[REACH_LOST].blocks + group->holds.blocks;
    else if (list->key == SORT_LOST_MAPPINGS)
        blocks = group->residence.lost_mappings;
    else if (list->key > SORT_KEY_COUNT && list->key < SORT_PINNED)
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
    if (list->key == SORT_PINNED ||
        (list->key == SORT_GROWING && group->weight < tally->live_bytes &&
         group->cause > CAUSE_RISES && storage != STORAGE_TOUCHED))
        page_print(page, STYLE_PLAIN, " of %s in all", format_size(tally->live_bytes).text);
    else if ((list->key == SORT_LIVE || list->key > SORT_LOST) && site_group_is_hollow(group))
        page_print(page, STYLE_WARNING, ", only %s resident",
                   format_size(site_group_resident(group)).text);
    if (group->paths > 1 || page->options->grouping == GROUP_FUNCTION ||
        page->options->grouping == GROUP_MODULE)
        page_print(page, STYLE_PLAIN, ", %s",
                   format_counted(group->paths,
                                  group->mixed_labels && !site->is_of_objects ? "site" : "stack")
                       .text);
    if (group->heaviest->number)
        page_print(page, STYLE_PLAIN, ", site %u", group->heaviest->number);
    page_print(page, STYLE_PLAIN, ")");
    if (list->detailed && page->options->grouping != GROUP_TYPE)
        text_list_type(page, site);
    if (site->is_of_objects && page->options->grouping != GROUP_TYPE)
        print_object_type(page, list, ranking, group);
}

static void print_reuse(struct page *page)
{
    page_indent(page, DETAIL_COLUMN);
    page_print(page, STYLE_WARNING, WORDS_BLAME_IN_DOUBT);
    page_end_line(page);
}

/* Those that the program has given, and that the entry is not named for. */
static void print_labels(struct page *page, const struct site_group *group)
{
    enum grouping grouping = page->options->grouping;
    struct labels labels = group->heaviest->labels;

    if (group->heaviest->is_of_objects)
        labels.of[LABEL_POOL] = NULL;
    if (group->heaviest->type_blocks || group->heaviest->is_of_objects)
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
static void print_context(struct page *page, const struct site_group *group, enum sort_key key)
{
    const char *among_several =
        sort_key_is_of_growth(key) ? "fastest stack from " : "largest stack from ";
    const struct profile_stack *stack = &group->heaviest->stack;
    size_t depth = group->blamed_depth;
    const char *callee = folding_callee(page->folding, stack, depth);
    frame_indexes callers = folding_callers(page->folding, stack, depth, 1);
    bool has_callers = callers.count > 0;

    vector_free(&callers);
    if (!callee && !has_callers && (stack->complete || !stack->depth))
        return;
    page_indent(page, DETAIL_COLUMN);
    if (callee)
        page_print(page, STYLE_FAINT, "via %s%s", callee, has_callers ? ", " : "");
    page_callers(page, stack, depth, group->paths > 1 ? among_several : "from ");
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
    page_print(page, STYLE_FAINT, sort_key_is_of_growth(list->key) ? "fastest at " : "largest at ");
    page_frame(page, &group->heaviest->stack, group->blamed_depth);
    page_end_line(page);
    print_labels(page, group);
    if (list->key >= SORT_LOST && list->key < SORT_PINNED)
        text_evidence(page, list->process, group, list->key, DETAIL_COLUMN);
}

void text_list_details(struct page *page, const struct list *list, const struct site_group *group)
{
    const struct profile_stack *stack = &group->heaviest->stack;

    if (page->options->folding.unfold) {
        page_whole_stack(page, stack, 1, DETAIL_COLUMN);
    } else if (list->detailed && stack->depth) {
        page_source(page, list->process,
                    profile_frame_at(page->profile, stack, group->blamed_depth), DETAIL_COLUMN);
        print_context(page, group, list->key);
    }
    if (list->detailed)
        print_labels(page, group);
    if (list->detailed && list->key >= SORT_LOST && list->key < SORT_PINNED)
        text_evidence(page, list->process, group, list->key, DETAIL_COLUMN);
    if (group->is_blame_in_doubt)
        print_reuse(page);
}

static void print_group(struct page *page, const struct list *list, const struct ranking *ranking,
                        const struct site_group *group)
{
    const struct profile_stack *stack = &group->heaviest->stack;

    AUTO_FREE char *weight = string_format("%s%s",
                                           sort_variance(&group->figures, list->key) > 0 ||
                                                   group->heaviest->storage == STORAGE_TOUCHED
                                               ? "~"
                                               : "",
                                           words_for_weight(group->weight, list->key).text);

    page_print(page, STYLE_HEADING, "%10s  ", weight);
    if (page->options->grouping == GROUP_MODULE || grouping_is_by_label(page->options->grouping) ||
        (page->options->grouping == GROUP_FUNCTION && group->key.name)) {
        print_wide_group(page, list, ranking, group);
        return;
    }
    if (group->heaviest->storage == STORAGE_TOUCHED)
        page_print(page, STYLE_PLAIN, "first touched by ");
    page_frame(page, stack, group->blamed_depth);
    print_measure(page, list, ranking, group);
    if (!list->detailed && !page->options->folding.unfold)
        print_named_caller(page, group);
    page_end_line(page);
    text_list_details(page, list, group);
}

bool text_list(struct page *page, const struct list *list)
{
    enum grouping grouping = page->options->grouping;
    struct ranking_request request = {
        page->profile, list->process, list->storage, list->key,
        grouping == GROUP_LINE && page->options->folding.unfold ? GROUP_STACK : grouping};
    struct ranking ranking = ranking_create(page->folding, &request);
    size_t limit = page_limit(page, list->fitting);
    bool has_entries = ranking.groups.count > 0;

    if (has_entries && list->title) {
        page_print(page,
                   list->key == SORT_LOST || list->key == SORT_LOST_MAPPINGS ? STYLE_ALARM
                                                                             : STYLE_HEADING,
                   "%s  ", list->title);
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

#include "report/text_failures.h"

#include <sys/param.h>

#include "analysis/programs.h"
#include "base/text.h"
#include "report/failure_words.h"
#include "report/text_findings.h"
#include "report/text_list.h"

enum {
    DETAIL_COLUMN = 12,
    FITTING_FAILURES = 5,
    FITTING_DOUBTS = 4,
};

static void print_line(struct page *page, const struct failure *failure)
{
    const struct site_group *group = &failure->group;
    const struct profile_site *site = group->heaviest;

    page_print(page, STYLE_HEADING, "%10s  ", format_size(group->weight).text);
    page_frame(page, &site->stack, group->blamed_depth);
    if (failure_blocks(failure)) {
        page_print(page, STYLE_PLAIN, "  (%s%s",
                   format_counted(failure_blocks(failure), "block").text,
                   failure->key == SORT_POSSIBLE ? ", possibly lost" : "");
        if (site->number)
            page_print(page, STYLE_PLAIN, ", site %u", site->number);
        page_print(page, STYLE_PLAIN, ")");
    }
    text_list_type(page, site);
    page_end_line(page);
    text_list_details(
        page,
        &(struct list){failure->processes.items[0], site->storage, failure->key, .detailed = true},
        group);
    text_failure_processes(page, failure, DETAIL_COLUMN);
}

static void print_lines(struct page *page, const failure_list *failures)
{
    size_t limit = page_limit(page, FITTING_FAILURES);
    uint64_t rest = 0;

    for (size_t i = 0; i < failures->count; i++) {
        if (i < limit)
            print_line(page, &failures->items[i]);
        else
            rest += failures->items[i].group.weight;
    }
    if (failures->count > limit) {
        page_print(page, STYLE_FAINT, "%10s  in %s (--top N lists more)", format_size(rest).text,
                   format_counted(failures->count - limit, "more place").text);
        page_end_line(page);
    }
}

static void print_causes(struct page *page, enum condition_kind condition)
{
    failure_list failures = failures_find(page->folding, page->profile, condition,
                                          page->options->conditions.counts_possible);

    if (condition == CONDITION_FINDING)
        text_finding_list(page, &failures, FITTING_FAILURES);
    else
        print_lines(page, &failures);
    page->has_listed_lost |= condition == CONDITION_LEAK;
    page->has_listed_findings |= condition == CONDITION_FINDING;
    failures_free(&failures);
}

/* The heading has the reason of the first. */
static void print_doubts(struct page *page, enum condition_kind condition, const char *heading)
{
    size_t limit = page_limit(page, FITTING_DOUBTS);
    size_t count = 0;

    VECTOR_FOR_EACH(process, &page->profile->processes) {
        AUTO_FREE char *doubt = conditions_doubt_in(condition, process);

        if (!doubt || page->profile->sample_interval || count++ >= limit)
            continue;

        AUTO_FREE char *command = words_for_command(
            &process->facts, page->options->width - MIN(page->options->width, 10));

        page_print(page, STYLE_PLAIN, "  in %s", command);
        page_end_line(page);
        if (!strstr(heading, doubt)) {
            page_print(page, STYLE_FAINT, "     %s", doubt);
            page_end_line(page);
        }
    }
    if (count > limit) {
        page_print(page, STYLE_FAINT, "  and in %s (--top N lists more)",
                   format_counted(count - limit, "more process").text);
        page_end_line(page);
    }
}

static void print_advice(struct page *page, const char *lead, const char *option)
{
    page_print(page, STYLE_WARNING, "  > %s, add ", lead);
    page_print(page, STYLE_NAME, "%s", option);
    page_end_line(page);
}

/* Returns whether the system's programs are the only cause. */
static bool advise_own_programs(struct page *page, const struct judgement *judgement)
{
    AUTO_FREE char *option = failures_are_the_systems(page->folding, page->profile,
                                                      &page->options->conditions, judgement)
                                 ? programs_suggest_option(page->profile)
                                 : NULL;

    if (option)
        print_advice(page, "Only the system's programs are the cause. To judge just your own",
                     option);
    return option != NULL;
}

/* It is for a helper whose allocator cannot be seen, beside programs whose allocators can. */
static void advise_skipping(struct page *page)
{
    string_list names = {0};
    bool sees_others = false;

    VECTOR_FOR_EACH(process, &page->profile->processes) {
        const struct process_facts *facts = &process->facts;

        if (facts->allocators.count)
            sees_others |= !programs_is_of_system(process);
        else if (facts->executable && facts->ending != ENDING_EXEC)
            string_list_add_once(&names, path_basename(facts->executable));
    }
    if (sees_others && names.count && names.count <= FITTING_DOUBTS) {
        AUTO_FREE char *option = programs_suggest_skipping(&names);

        print_advice(page, "To judge the other programs", option);
    }
    string_list_free(&names);
}

void text_failures(struct page *page, const struct judgement *judgement)
{
    size_t sections = 0;
    bool has_advised = false;

    for (enum outcome outcome = OUTCOME_FAILED; outcome > OUTCOME_PASSED; outcome--) {
        for (enum condition_kind each = 0; each < CONDITION_COUNT; each++) {
            if (judgement->outcomes[each] != outcome ||
                (page->listed_doubt && strcmp(page->listed_doubt, judgement->doubts[each]) == 0))
                continue;
            if (sections)
                page_end_line(page);
            page_print(page, STYLE_ALARM, "%s  ",
                       outcome == OUTCOME_FAILED ? "FAILED" : "NOT DECIDED");
            page_print(page, STYLE_PLAIN, "%s", judgement->reasons[each]);
            page_end_line(page);
            if (!sections++)
                has_advised = advise_own_programs(page, judgement);
            if (outcome == OUTCOME_FAILED) {
                print_causes(page, each);
                continue;
            }
            print_doubts(page, each, judgement->reasons[each]);
            if (!has_advised && !page->listed_doubt)
                advise_skipping(page);
            page->listed_doubt = judgement->doubts[each];
        }
    }
}

void text_lost_together(struct page *page)
{
    const struct text_options *options = page->options;
    uint64_t bytes = 0;
    size_t losers = 0;

    VECTOR_FOR_EACH(process, &page->profile->processes) {
        struct scan_figures scan = profile_process_scan(process);

        if (!profile_process_knows_lost(process))
            continue;
        bytes += scan_leaked_bytes(&scan);
        losers += scan_leaked_bytes(&scan) > 0;
    }
    if (losers < 2 || page->has_listed_lost || options->sort != SORT_LIVE ||
        options->grouping != GROUP_LINE || options->storage != STORAGE_MALLOC ||
        options->folding.unfold)
        return;

    failure_list failures = failures_find(page->folding, page->profile, CONDITION_LEAK, false);

    page_end_line(page);
    page_print(page, STYLE_ALARM, "LOST  ");
    page_print(page, STYLE_PLAIN, "%s in %s", format_size(bytes).text,
               format_counted(losers, "process").text);
    page_end_line(page);
    print_lines(page, &failures);
    page->has_listed_lost = true;
    failures_free(&failures);
}

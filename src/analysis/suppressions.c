#include "analysis/suppressions.h"

#include <sys/param.h>

#include "analysis/short_name.h"
#include "base/text.h"

enum {
    NO_MATCH = -1,
    NOT_TRIED = -2,
    EVERY_VERDICT = (1U << REACH_COUNT) - 1,
};

bool suppression_matches(const char *pattern, const char *text)
{
    bool at_start = *pattern == '^';
    bool at_end = text_ends_with(pattern, "$");
    const char *end = pattern + strlen(pattern) - at_end;

    if (!text)
        return false;
    for (const char *piece = pattern + at_start;; at_start = false) {
        size_t length = MIN(strcspn(piece, "*"), (size_t)(end - piece));
        size_t left = strlen(text);
        bool is_last = piece + length == end;
        const char *found = memmem(text, left, piece, length);

        if (is_last && at_end)
            return found && (!at_start || left == length) &&
                   memcmp(text + left - length, piece, length) == 0;
        if (!found || (at_start && found != text) || is_last)
            return found && (!at_start || found == text);
        text = found + length;
        piece += length + 1;
    }
}

/* A list of patterns, and what is known of how they match one profile's frames. */
struct pattern_matcher {
    const string_list *patterns;
    const struct profile *profile;
    int *by_frame; /* the first pattern that matches */
    bool *used;
};

static struct pattern_matcher pattern_matcher_create(const string_list *patterns,
                                                     const struct profile *profile)
{
    size_t count = patterns->count ? profile->frames.count : 0;
    struct pattern_matcher matcher = {patterns, profile, memory_zeroed(count, sizeof(int)),
                                      memory_zeroed(patterns->count, sizeof(bool))};

    for (size_t i = 0; i < count; i++)
        matcher.by_frame[i] = NOT_TRIED;
    return matcher;
}

/* `unused` may be NULL. It gets the patterns that have matched nothing, each behind the prefix. */
static void pattern_matcher_finish(struct pattern_matcher *matcher, string_list *unused,
                                   const char *prefix)
{
    for (size_t i = 0; unused && matcher->used && i < matcher->patterns->count; i++) {
        AUTO_FREE char *line = string_format("%s%s", prefix, matcher->patterns->items[i]);

        if (!matcher->used[i])
            string_list_add_once(unused, line);
    }
    free(matcher->by_frame);
    free(matcher->used);
}

static int match_frame(const string_list *patterns, const struct profile_frame *frame)
{
    AUTO_FREE char *name = frame->function ? short_name(frame->function) : NULL;

    VECTOR_FOR_EACH(pattern, patterns) {
        if (suppression_matches(*pattern, frame->function) || suppression_matches(*pattern, name) ||
            suppression_matches(*pattern, frame->file) ||
            suppression_matches(*pattern, frame->module))
            return (int)(pattern - patterns->items);
    }
    return NO_MATCH;
}

static bool matches_stack(struct pattern_matcher *matcher, const struct profile_stack *stack)
{
    for (size_t depth = 0; matcher->patterns->count && depth < stack->depth; depth++) {
        int *match = &matcher->by_frame[stack->frames[depth]];

        if (*match == NOT_TRIED)
            *match =
                match_frame(matcher->patterns, profile_frame_at(matcher->profile, stack, depth));
        if (*match != NO_MATCH)
            return matcher->used[*match] = true;
    }
    return false;
}

struct matching {
    const struct suppressions *suppressions;
    struct pattern_matcher leaks;
    struct pattern_matcher findings;
    struct rule_matcher rules;

    /* What the latest process that had suppressions of its own has built in. */
    const char *own_text;
    struct suppressions own;
    struct pattern_matcher own_leaks;
};

static void take_own_suppressions(struct matching *matching, const char *text)
{
    if (matching->own_text && strcmp(matching->own_text, text) == 0)
        return;
    pattern_matcher_finish(&matching->own_leaks, NULL, NULL);
    suppressions_free(&matching->own);
    suppressions_parse_leniently(&matching->own, text);
    matching->own_leaks = pattern_matcher_create(&matching->own.patterns, matching->rules.profile);
    matching->own_text = text;
}

/* Returns a bit for each enum reachability that is to be suppressed at the site. */
static unsigned match_site(struct matching *matching, const struct profile_process *process,
                           const struct profile_site *site)
{
    unsigned present = 1U << REACH_REACHABLE;
    unsigned verdicts = 0;

    if (!site->figures.tally.live_blocks)
        return 0;
    if (matches_stack(&matching->leaks, &site->stack) ||
        (process->facts.own_suppressions && matches_stack(&matching->own_leaks, &site->stack)))
        return EVERY_VERDICT;
    for (enum reachability verdict = REACH_LOST; verdict <= REACH_POSSIBLE; verdict++)
        present |= (unsigned)(site->scan.amounts[verdict].blocks > 0) << verdict;
    VECTOR_FOR_EACH(rule, &matching->suppressions->rules) {
        if ((rule->verdicts & present & ~verdicts) &&
            stack_rule_matches_site(&matching->rules, rule, site))
            verdicts |= rule->verdicts;
    }
    return verdicts;
}

static void suppress(struct profile_site *site, enum reachability from, struct amount amount)
{
    amount.blocks = MIN(amount.blocks, site->scan.amounts[from].blocks);
    amount.bytes = MIN(amount.bytes, site->scan.amounts[from].bytes);
    site->scan.amounts[from].blocks -= amount.blocks;
    site->scan.amounts[from].bytes -= amount.bytes;
    amount_add(&site->scan.amounts[REACH_SUPPRESSED], amount);
}

/* Whoever excuses a site's leaks has excused the growth that they make. */
static void apply_to_site(struct profile_site *site, unsigned verdicts)
{
    const struct amount *amounts = site->scan.amounts;

    for (enum reachability verdict = REACH_LOST; verdict <= REACH_POSSIBLE; verdict++) {
        if (verdicts >> verdict & 1)
            suppress(site, verdict, amounts[verdict]);
    }
    site->suppressed |=
        (verdicts >> REACH_REACHABLE & 1) ||
        (verdicts && amounts[REACH_SUPPRESSED].blocks == site->figures.tally.live_blocks);
}

static void apply_to_sites(struct matching *matching, struct profile_process *process)
{
    AUTO_FREE unsigned *verdicts = memory_zeroed(process->sites.count, sizeof(*verdicts));
    size_t kept = 0;

    for (size_t i = 0; i < process->sites.count; i++) {
        verdicts[i] = match_site(matching, process, &process->sites.items[i]);
        apply_to_site(&process->sites.items[i], verdicts[i]);
    }
    VECTOR_FOR_EACH(holding, &process->holdings) {
        struct profile_site *holder = &process->sites.items[holding->holder];

        if (!(verdicts[holding->holder] >> REACH_LOST & 1) &&
            !(verdicts[holding->held] >> REACH_INDIRECT & 1)) {
            process->holdings.items[kept++] = *holding;
            continue;
        }
        suppress(&process->sites.items[holding->held], REACH_INDIRECT, holding->amount);
        holder->holds.blocks -= holding->amount.blocks;
        holder->holds.bytes -= holding->amount.bytes;
    }
    process->holdings.count = kept;
}

static bool matches_finding(struct matching *matching, const struct profile_finding *finding)
{
    VECTOR_FOR_EACH(rule, &matching->suppressions->rules) {
        if (stack_rule_matches_finding(&matching->rules, rule, finding))
            return true;
    }
    return matches_stack(&matching->findings, &finding->stack) ||
           matches_stack(&matching->findings, &finding->allocated_at) ||
           matches_stack(&matching->findings, &finding->freed_at);
}

static void apply_to_findings(struct matching *matching, struct profile_process *process)
{
    size_t kept = 0;

    VECTOR_FOR_EACH(finding, &process->findings) {
        if (matches_finding(matching, finding))
            process->figures.suppressed_findings++;
        else
            process->findings.items[kept++] = *finding;
    }
    process->findings.count = kept;
}

void suppressions_apply(const struct suppressions *suppressions, struct profile *profile)
{
    struct matching matching = {
        suppressions, pattern_matcher_create(&suppressions->patterns, profile),
        pattern_matcher_create(&suppressions->finding_patterns, profile), .rules.profile = profile};

    VECTOR_FOR_EACH(process, &profile->processes) {
        if (process->facts.own_suppressions)
            take_own_suppressions(&matching, process->facts.own_suppressions);
        if (suppressions->patterns.count || suppressions->rules.count ||
            process->facts.own_suppressions)
            apply_to_sites(&matching, process);
        apply_to_findings(&matching, process);
    }
    pattern_matcher_finish(&matching.leaks, &profile->unused_suppressions, "");
    pattern_matcher_finish(&matching.findings, &profile->unused_suppressions,
                           FINDING_PATTERN_PREFIX);
    pattern_matcher_finish(&matching.own_leaks, NULL, NULL);
    suppressions_free(&matching.own);
    rule_matcher_free(&matching.rules);
}

#include "analysis/conditions.h"

#include <sys/param.h>

#include "analysis/coverage.h"
#include "analysis/verdicts.h"
#include "base/units.h"

const char *const condition_names[CONDITION_COUNT] = {"leak", "pool-leak", "finding", "peak",
                                                      "growth"};

static bool parse_one(struct conditions *conditions, const char *name, const char *value,
                      struct error *error)
{
    bool is_possible = strcmp(name, "possible") == 0;
    enum condition_kind each = 0;

    while (each < CONDITION_COUNT &&
           strcmp(is_possible ? "leak" : name, condition_names[each]) != 0)
        each++;
    if (each == CONDITION_COUNT || (value ? each == CONDITION_FINDING : each >= CONDITION_PEAK))
        return error_set(error,
                         "cannot understand '%s'; use leak, leak=SIZE, possible, pool-leak, "
                         "finding, peak=SIZE or growth=SIZE",
                         name);
    conditions->is_wanted[each] = true;
    conditions->counts_possible |= is_possible;
    return !value || parse_size(value, &conditions->limits[each], error);
}

bool conditions_parse(struct conditions *conditions, const char *text, struct error *error)
{
    AUTO_FREE char *copy = string_copy(text);

    for (char *rest = copy; rest;) {
        char *value = strsep(&rest, ",");
        const char *name = strsep(&value, "=");

        if (!parse_one(conditions, name + strspn(name, " "), value, error))
            return false;
    }
    return true;
}

bool conditions_are_given(const struct conditions *conditions)
{
    return memchr(conditions->is_wanted, true, sizeof(conditions->is_wanted)) != NULL;
}

struct conditions conditions_or_usual(const struct conditions *given)
{
    return conditions_are_given(given)
               ? *given
               : (struct conditions){
                     .is_wanted = {[CONDITION_LEAK] = true, [CONDITION_FINDING] = true}};
}

struct check {
    bool holds;
    const char *unknown; /* why a pass would prove nothing, or NULL */
    struct formatted figure;
    const char *figure_is;
};

/* Programs that were replaced by exec, such as `env`, need not have been seen. */
static const char *blindness_of(const struct profile_process *process)
{
    if (process->figures.dropped_events)
        return "events were dropped";
    if (process->facts.was_let_go)
        return "a process was not traced to its end";
    if (!process->facts.allocators.count && process->facts.ending != ENDING_EXEC)
        return process->facts.notes.count ? *vector_last(&process->facts.notes)
                                          : "no allocator was seen in a process";
    return NULL;
}

const char *conditions_blindness(const struct profile *profile)
{
    size_t sites = 0;

    if (coverage_of_profile(profile).sum.dropped_events)
        return "events were dropped";
    if (profile->is_inspection)
        return "the process was inspected, and not traced";
    if (profile->notes.count)
        return profile->notes.items[0];
    if (!profile->processes.count)
        return "no process was traced";
    VECTOR_FOR_EACH(process, &profile->processes) {
        if (blindness_of(process))
            return blindness_of(process);
        sites += process->sites.count;
    }
    return profile->filter && !sites ? "the filter matches no site" : NULL;
}

static bool has_unjudged_pool(const struct profile_process *process)
{
    VECTOR_FOR_EACH(site, &process->sites) {
        if (site->storage == STORAGE_POOLED && !site->is_of_objects &&
            site->figures.tally.live_blocks && scan_is_empty(&site->scan))
            return true;
    }
    return process->figures.unseen_pools > 0;
}

char *conditions_doubt_in(enum condition_kind condition, const struct profile_process *process)
{
    const char *failure = process_scan_failure(&process->facts);

    if (blindness_of(process))
        return string_copy(blindness_of(process));
    if (condition == CONDITION_FINDING && process->facts.withholds_findings)
        return string_copy("memtrace does not understand a process's allocator");
    if (condition <= CONDITION_POOL_LEAK && verdicts_lack_scan(process))
        return string_format("a process was not scanned%s%s", failure ? ": " : "", failure ?: "");
    if (condition == CONDITION_POOL_LEAK && has_unjudged_pool(process))
        return string_copy("the blocks of a process's pools have no verdict");
    return NULL;
}

static char *first_doubt(enum condition_kind condition, const struct profile *profile)
{
    char *doubt = string_copy(conditions_blindness(profile));

    if (!doubt && profile->sample_interval && condition < CONDITION_PEAK)
        return string_copy("the trace is sampled");
    for (size_t i = 0; !doubt && i < profile->processes.count; i++)
        doubt = conditions_doubt_in(condition, &profile->processes.items[i]);
    return doubt;
}

static struct variances total_variances(const struct profile *profile)
{
    struct site_figures sum = {0};

    VECTOR_FOR_EACH(process, &profile->processes) {
        VECTOR_FOR_EACH(site, &process->sites) {
            if (!profile_site_is_nested(site))
                site_figures_add(&sum, &site->figures);
        }
    }
    return sum.variances;
}

static struct check check_size(struct check check, const struct profile *profile, uint64_t bytes,
                               uint64_t unsure_bytes, double variance, uint64_t limit)
{
    check.figure = format_size(bytes);
    check.holds &= estimate_bounds(bytes, variance).low > limit;
    if (!check.unknown && profile->sample_interval &&
        estimate_bounds(bytes + unsure_bytes, variance).high +
                estimate_unseen_bytes(profile->sample_interval) >
            limit)
        check.unknown = "the limit is within the error of the samples";
    return check;
}

static const char *describe_gain(const struct verdicts *verdicts)
{
    if (verdicts->file_gain_bytes > verdicts->gained_bytes + verdicts->unexplained_bytes)
        return "gained, mostly by files in memory that the process has open";
    if (verdicts->unexplained_bytes > verdicts->gained_bytes)
        return "gained, mostly by resident memory that no site explains";
    return verdicts->unexplained_bytes || verdicts->file_gain_bytes
               ? "gained, mostly by growing sites"
               : "gained by growing sites";
}

static struct check check_leak(const struct scan_figures *scan, uint64_t more_bytes,
                               bool counts_possible, uint64_t limit)
{
    uint64_t possible = counts_possible ? scan->amounts[REACH_POSSIBLE].bytes : 0;
    uint64_t bytes = scan_leaked_bytes(scan) + more_bytes + possible;

    return (struct check){bytes > limit, NULL, format_size(bytes),
                          possible ? "lost or possibly lost" : "lost"};
}

static uint64_t count_findings(const struct profile *profile)
{
    uint64_t count = 0;

    VECTOR_FOR_EACH(process, &profile->processes)
        count += process->findings.count;
    return count;
}

/* A dropped free can inflate any figure, but it cannot make a finding. */
static struct check run_check(const struct conditions *conditions, enum condition_kind condition,
                              const struct profile *profile, const struct verdicts *verdicts,
                              const char *doubt)
{
    uint64_t limit = conditions->limits[condition];
    struct check check = {!coverage_of_profile(profile).sum.dropped_events, .unknown = doubt};

    if (condition == CONDITION_PEAK) {
        check.figure_is = "at the peak";
        return check_size(check, profile, profile->peak_bytes, 0,
                          total_variances(profile).bytes_at_peak, limit);
    }
    if (condition == CONDITION_GROWTH) {
        check.figure_is = describe_gain(verdicts);
        return check_size(check, profile,
                          verdicts->gained_bytes + verdicts->unexplained_bytes +
                              verdicts->file_gain_bytes,
                          verdicts->undecided_bytes, verdicts->growth_variance, limit);
    }
    if (condition == CONDITION_FINDING)
        check = (struct check){count_findings(profile) > 0, NULL,
                               format_counted(count_findings(profile), "finding"), "made"};
    else if (condition == CONDITION_POOL_LEAK)
        check = check_leak(&verdicts->pool_scan, 0, conditions->counts_possible, limit);
    else
        check = check_leak(&verdicts->scan, profile->is_inspection ? verdicts->older_lost_bytes : 0,
                           conditions->counts_possible, limit);
    check.unknown = doubt;
    return check;
}

struct judgement conditions_judge(const struct conditions *conditions,
                                  const struct profile *profile, struct folding *folding)
{
    struct judgement judgement = {0};

    if (!conditions_are_given(conditions))
        return judgement;

    struct verdicts verdicts = verdicts_of_profile(folding, profile);

    for (enum condition_kind each = 0; each < CONDITION_COUNT; each++) {
        if (!conditions->is_wanted[each])
            continue;

        AUTO_FREE char *doubt = first_doubt(each, profile);
        struct check check = run_check(conditions, each, profile, &verdicts, doubt);
        const char *name = each == CONDITION_LEAK && conditions->counts_possible
                               ? "possible"
                               : condition_names[each];

        if (check.holds)
            judgement.reasons[each] = string_format("--fail-on %s holds: %s %s", name,
                                                    check.figure.text, check.figure_is);
        else if (check.unknown)
            judgement.reasons[each] =
                string_format("--fail-on %s cannot be decided: %s", name, check.unknown);
        judgement.outcomes[each] = check.holds     ? OUTCOME_FAILED
                                   : check.unknown ? OUTCOME_UNDECIDED
                                                   : OUTCOME_PASSED;
        judgement.doubts[each] = check.holds ? NULL : string_copy(check.unknown);
        judgement.outcome = MAX(judgement.outcome, judgement.outcomes[each]);
    }
    return judgement;
}

void judgement_free(struct judgement *judgement)
{
    for (size_t i = 0; i < CONDITION_COUNT; i++) {
        free(judgement->reasons[i]);
        free(judgement->doubts[i]);
    }
}

enum outcome conditions_check(const struct conditions *conditions, const struct profile *profile,
                              const struct folding_options *folding_options, string_list *reasons)
{
    if (!conditions_are_given(conditions))
        return OUTCOME_PASSED;

    struct folding *folding = folding_create(profile, folding_options);
    struct judgement judgement = conditions_judge(conditions, profile, folding);

    for (size_t i = 0; i < CONDITION_COUNT; i++) {
        if (judgement.reasons[i])
            vector_push(reasons, string_copy(judgement.reasons[i]));
    }
    judgement_free(&judgement);
    folding_destroy(folding);
    return judgement.outcome;
}

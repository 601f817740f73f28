#include "analysis/conditions.h"

#include "analysis/coverage.h"
#include "analysis/verdicts.h"
#include "base/units.h"

bool conditions_parse(struct conditions *conditions, const char *text, struct error *error)
{
    AUTO_FREE char *copy = string_copy(text);

    for (char *rest = copy; rest;) {
        char *value = strsep(&rest, ",");
        const char *name = strsep(&value, "=");

        name += strspn(name, " ");
        if (!value && strcmp(name, "leak") == 0) {
            conditions->leak = true;
        } else if (!value && strcmp(name, "finding") == 0) {
            conditions->finding = true;
        } else if (value && strcmp(name, "peak") == 0) {
            conditions->peak = true;
            if (!parse_size(value, &conditions->peak_bytes, error))
                return false;
        } else if (value && strcmp(name, "growth") == 0) {
            conditions->growth = true;
            if (!parse_size(value, &conditions->growth_bytes, error))
                return false;
        } else {
            return error_set(
                error, "cannot understand '%s'; use leak, finding, peak=SIZE or growth=SIZE", name);
        }
    }
    return true;
}

struct check {
    const char *name;
    bool wanted;
    bool holds;
    const char *unknown; /* why a pass would prove nothing, or NULL */
    struct formatted figure;
    const char *figure_is;
};

/* Programs that were replaced by exec, such as `env`, need not have been seen. */
const char *conditions_blindness(const struct profile *profile)
{
    if (coverage_of_profile(profile).sum.dropped_events)
        return "events were dropped";
    if (profile->is_inspection)
        return "the process was inspected, and not traced";
    if (profile->notes.count)
        return profile->notes.items[0];
    if (!profile->processes.count)
        return "no process was traced";
    VECTOR_FOR_EACH(process, &profile->processes) {
        if (process->facts.was_let_go)
            return "a process was not traced to its end";
        if (!process->facts.allocators.count && process->facts.ending != ENDING_EXEC)
            return process->facts.notes.count ? *vector_last(&process->facts.notes)
                                              : "no allocator was seen in a process";
    }
    return NULL;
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

enum outcome conditions_check(const struct conditions *conditions, const struct profile *profile,
                              const struct folding_options *folding_options, string_list *reasons)
{
    if (!conditions->leak && !conditions->finding && !conditions->peak && !conditions->growth)
        return OUTCOME_PASSED;

    struct folding *folding = folding_create(profile, folding_options);
    struct verdicts verdicts = verdicts_of_profile(folding, profile);
    bool dropped = coverage_of_profile(profile).sum.dropped_events > 0;
    const char *blind = conditions_blindness(profile);
    uint64_t leaked = scan_leaked_bytes(&verdicts.scan) +
                      (profile->is_inspection ? verdicts.older_lost_bytes : 0);
    enum outcome outcome = OUTCOME_PASSED;
    const char *withheld = NULL;
    uint64_t findings = 0;

    folding_destroy(folding);
    VECTOR_FOR_EACH(process, &profile->processes) {
        findings += process->findings.count;
        if (process->facts.withholds_findings)
            withheld = "memtrace does not understand a process's allocator";
    }

    const char *sampled = profile->sample_interval ? "the trace is sampled" : NULL;
    AUTO_FREE char *unscanned =
        verdicts.unscanned_processes
            ? string_format("a process was not scanned%s%s", verdicts.scan_failure ? ": " : "",
                            verdicts.scan_failure ?: "")
            : NULL;
    struct variances variances = total_variances(profile);

    /* A dropped free can inflate any figure, but it cannot make a finding. */
    const struct check checks[] = {
        {"leak", conditions->leak, leaked > 0, blind ?: sampled ?: unscanned, format_size(leaked), "lost"},
        {"finding", conditions->finding, findings > 0, blind ?: sampled ?: withheld, format_counted(findings, "finding"), "made"},
        check_size((struct check){"peak", conditions->peak, !dropped, blind, .figure_is = "at the peak"},
                   profile, profile->peak_bytes, 0, variances.bytes_at_peak, conditions->peak_bytes),
        check_size((struct check){"growth", conditions->growth, !dropped, blind, .figure_is = describe_gain(&verdicts)},
                   profile, verdicts.gained_bytes + verdicts.unexplained_bytes + verdicts.file_gain_bytes, verdicts.undecided_bytes,
                   verdicts.growth_variance, conditions->growth_bytes),
    };
    for (const struct check *check = checks; check < checks + ARRAY_LENGTH(checks); check++) {
        if (check->wanted && check->holds) {
            vector_push(reasons, string_format("--fail-on %s holds: %s %s", check->name,
                                               check->figure.text, check->figure_is));
            outcome = OUTCOME_FAILED;
        } else if (check->wanted && check->unknown) {
            vector_push(reasons, string_format("--fail-on %s cannot be decided: %s", check->name,
                                               check->unknown));
            outcome = outcome == OUTCOME_FAILED ? outcome : OUTCOME_UNDECIDED;
        }
    }
    return outcome;
}

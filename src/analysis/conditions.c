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
    if (coverage_of_profile(profile).dropped_events)
        return "events were dropped";
    if (!profile->processes.count || profile->notes.count)
        return "the trace is incomplete";
    VECTOR_FOR_EACH(process, &profile->processes) {
        if (!process->facts.allocators.count && process->facts.ending != ENDING_EXEC)
            return "no allocator was seen in a process";
    }
    return NULL;
}

enum outcome conditions_check(const struct conditions *conditions, const struct profile *profile,
                              const struct folding_options *folding_options, string_list *reasons)
{
    if (!conditions->leak && !conditions->finding && !conditions->peak && !conditions->growth)
        return OUTCOME_PASSED;

    struct folding *folding = folding_create(profile, folding_options);
    struct verdicts verdicts = verdicts_of_profile(folding, profile);
    bool dropped = coverage_of_profile(profile).dropped_events > 0;
    const char *blind = conditions_blindness(profile);
    uint64_t leaked = scan_leaked_bytes(&verdicts.scan);
    enum outcome outcome = OUTCOME_PASSED;
    uint64_t findings = 0;

    folding_destroy(folding);
    VECTOR_FOR_EACH(process, &profile->processes)
        findings += process->findings.count;

    /* A dropped free can inflate any figure, but it cannot make a finding. */
    const struct check checks[] = {
        {"leak", conditions->leak, leaked && !dropped,
         blind
             ?: verdicts.unscanned_processes ? "a process was not scanned"
                                             : NULL,
         format_size(leaked), "lost"},
        {"finding", conditions->finding, findings > 0, blind, format_counted(findings, "finding"),
         "made"},
        {"peak", conditions->peak, profile->peak_bytes > conditions->peak_bytes && !dropped, blind,
         format_size(profile->peak_bytes), "at the peak"},
        {"growth", conditions->growth, verdicts.gained_bytes > conditions->growth_bytes && !dropped,
         blind, format_size(verdicts.gained_bytes), "gained by growing sites"},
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

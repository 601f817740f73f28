#include "report/words.h"

#include <inttypes.h>
#include <sys/param.h>

#include "analysis/coverage.h"
#include "base/whole.h"

static struct formatted fixed(const char *text)
{
    struct formatted result;

    snprintf(result.text, sizeof(result.text), "%s", text);
    return result;
}

static void warn_of_processes(const struct profile *profile, size_t limit, string_list *warnings)
{
    size_t count = 0;

    VECTOR_FOR_EACH(process, &profile->processes) {
        const struct process_facts *facts = &process->facts;

        VECTOR_FOR_EACH(note, &facts->notes) {
            if (count++ >= limit)
                continue;
            vector_push(warnings,
                        profile->processes.count > 1
                            ? string_format("%s (pid %u): %s", facts->comm, facts->pid, *note)
                            : string_copy(*note));
        }
    }
    if (count > limit)
        vector_push(warnings, string_format("%s like these: see the dump",
                                            format_counted(count - limit, "more note").text));
}

static bool has_earlier_scan(const struct profile *profile)
{
    VECTOR_FOR_EACH(process, &profile->processes) {
        if (process->figures.earlier_scan_ns)
            return true;
    }
    return false;
}

string_list words_for_warnings(const struct profile *profile, size_t limit)
{
    struct coverage coverage = coverage_of_profile(profile);
    string_list warnings = {0};

    if (coverage.sum.dropped_events)
        vector_push(&warnings,
                    string_copy("events were dropped, so figures are uncertain, and leaks and bad "
                                "frees may be missed; raise --ring-size"));
    if (profile->sample_interval)
        vector_push(&warnings, string_format("heap figures are estimates, from one sample in %s; "
                                             "lost blocks and bad frees cannot be seen",
                                             format_size(profile->sample_interval).text));
    if (profile->is_inspection)
        coverage.late_processes = 0;
    if (coverage.late_processes && profile->sample_interval)
        vector_push(&warnings, string_copy("blocks from before the attach are not counted"));
    else if (coverage.late_processes)
        vector_push(&warnings,
                    string_format("blocks from before the attach are not counted (%s of unknown "
                                  "blocks ignored)",
                                  format_counted(coverage.sum.untracked_frees, "free").text));
    if (has_earlier_scan(profile))
        vector_push(&warnings, string_copy("what was lost after the last scan is unknown, and "
                                           "counts as growing or steady"));
    if (profile->filter)
        vector_push(&warnings, string_format("the figures are of %s", profile->filter));
    VECTOR_FOR_EACH(note, &profile->notes)
        vector_push(&warnings, string_copy(*note));
    warn_of_processes(profile, limit, &warnings);
    return warnings;
}

static const char *words_for_no_scan(const struct coverage *coverage,
                                     const struct verdicts *verdicts)
{
    if (verdicts->scan_failure)
        return "unknown (not scanned)";
    if (coverage->sum.dropped_events)
        return "unknown (events dropped)";
    if (verdicts->scan_asked)
        return "unknown (not scanned yet)";
    return coverage->late_processes ? "unknown (add --scan)" : "unknown (not scanned)";
}

struct verdict_words words_for_verdicts(const struct profile *profile,
                                        const struct verdicts *verdicts)
{
    struct coverage coverage = coverage_of_profile(profile);
    struct verdict_words words = {
        .lost = format_size(verdicts_lost_bytes(verdicts)),
        .growing = verdicts->growth_known ? format_size(verdicts->growing_bytes)
                                          : fixed("unknown (too brief)"),
        .steady = format_size(verdicts->steady_bytes),
        .undecided = format_size(verdicts->undecided_bytes),
    };
    bool sees_heap = !profile->is_inspection && coverage_sees_heap(profile);

    words.knows_growing = sees_heap && verdicts->growth_known;
    words.knows_lost = sees_heap && !profile->sample_interval &&
                       (verdicts->scanned_processes || verdicts->earlier_scan_ns);
    if (verdicts->unexplained_bytes || verdicts->file_gain_bytes)
        snprintf(words.growing_caveat.text, sizeof(words.growing_caveat.text), "+ %.20s at no site",
                 format_size(verdicts->unexplained_bytes + verdicts->file_gain_bytes).text);
    if (profile->is_inspection)
        words.lost = words.growing = words.steady = fixed("unknown (not traced)");
    else if (!sees_heap)
        words.lost = words.growing = words.steady = fixed("unknown");
    else if (profile->sample_interval)
        words.lost = fixed("unknown (sampled)");
    else if (!words.knows_lost)
        words.lost = fixed(words_for_no_scan(&coverage, verdicts));
    else if (verdicts->unread)
        snprintf(words.lost_caveat.text, sizeof(words.lost_caveat.text), "(%.40s may hold some)",
                 verdicts->unread);
    else if (verdicts->never_scanned_processes)
        snprintf(words.lost_caveat.text, sizeof(words.lost_caveat.text), "(unknown in %.40s)",
                 format_counted(verdicts->never_scanned_processes, "process").text);
    else if (verdicts->earlier_scan_ns)
        snprintf(words.lost_caveat.text, sizeof(words.lost_caveat.text), "by the scan at %.20s",
                 format_duration(verdicts->earlier_scan_ns).text);
    else if (coverage.late_processes)
        words.lost_caveat = fixed("since attaching");
    return words;
}

static char *words_for_mismatch(const struct finding_figures *figures)
{
    if (figures->freed_size)
        return string_format(
            "mismatch: a block of %" PRIu64 " B from %s is given to %s as one of %" PRIu64 " B",
            figures->size, figures->allocated_by, figures->freed_by, figures->freed_size);
    return string_format("mismatch: a block of %s from %s is given to %s",
                         format_size(figures->size).text, figures->allocated_by, figures->freed_by);
}

char *words_for_finding(const struct finding_figures *figures)
{
    struct formatted size = format_size(figures->size);

    switch (figures->kind) {
    case FINDING_DOUBLE_FREE:
        return string_format("double free of a block of %s", size.text);
    case FINDING_INTERIOR_FREE:
        return string_format("free of an interior address, %s into a block of %s",
                             format_size(figures->address - figures->block_address).text,
                             size.text);
    case FINDING_MISMATCHED_FREE:
        if (figures->allocated_by && figures->freed_by)
            return words_for_mismatch(figures);
        if (figures->given_pool)
            return string_format("free to pool %s of %s block of %s", figures->given_pool,
                                 figures->labels.of[LABEL_POOL] ? "another pool's" : "a heap",
                                 size.text);
        if (figures->labels.of[LABEL_POOL])
            return string_format("free to the heap of a pool's block of %s", size.text);
        return string_format("free of mapped memory, in a mapping of %s", size.text);
    case FINDING_USE_AFTER_CLOSE:
        return string_format("use after close of a block of %s", size.text);
    case FINDING_ESCAPED:
        if (figures->count > 1)
            return string_format("%s of %s in all escaped their scope",
                                 format_counted(figures->count, "block").text,
                                 format_size(figures->bytes).text);
        return string_format("a block of %s escaped its scope", size.text);
    default:
        if (figures->given_pool)
            return string_format("free to pool %s of an unknown address", figures->given_pool);
        return string_copy("free of an unknown address");
    }
}

struct labelled_stack words_for_finding_stack(const struct profile_finding *finding, size_t index)
{
    static const char *const last_labels[FINDING_KIND_COUNT] = {
        [FINDING_DOUBLE_FREE] = "freed again at",
        [FINDING_USE_AFTER_CLOSE] = "used at",
        [FINDING_ESCAPED] = "scope closed at",
    };
    enum finding_kind kind = finding->figures.kind;
    const struct labelled_stack stacks[FINDING_STACKS] = {
        {kind == FINDING_MISMATCHED_FREE && !finding->figures.block_id ? "mapped at"
                                                                       : "allocated at",
         &finding->allocated_at},
        {kind == FINDING_USE_AFTER_CLOSE ? "closed at" : "first freed at", &finding->freed_at},
        {last_labels[kind] ?: "freed at", &finding->stack},
    };

    return stacks[index];
}

char *words_for_labels(const struct labels *labels)
{
    static const enum label order[LABEL_COUNT] = {LABEL_ORIGIN, LABEL_TYPE, LABEL_SCOPE,
                                                  LABEL_POOL};
    static const char *const introductions[LABEL_COUNT] = {"pool ", "scope ", "", ""};
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    for (size_t i = 0; i < LABEL_COUNT; i++) {
        if (labels->of[order[i]])
            fprintf(out, "%s%s%s", ftell(out) ? ", " : "", introductions[order[i]],
                    labels->of[order[i]]);
    }
    return text_buffer_close(&buffer);
}

char *words_for_adaptation(const struct adaptation_figures *figures)
{
    return string_format("%s: %s -> %s", figures->what ?: "copy", figures->from ?: "[no origin]",
                         figures->to ?: "[no origin]");
}

char *words_for_ticks(const struct tick_totals *ticks)
{
    struct formatted ended = format_count(ticks->ended);

    if (!ticks->worst)
        return string_format("%s ended, with no allocation seen after the first", ended.text);
    return string_format("%s ended; the worst after the first was frame %s, with %s and %s",
                         ended.text, format_count(ticks->worst).text,
                         format_counted(ticks->worst_allocations, "allocation").text,
                         format_counted(ticks->worst_frees, "free").text);
}

struct formatted words_for_rate(uint64_t count, uint64_t ticks)
{
    double rate = ticks ? (double)count / (double)ticks : 0;
    struct formatted words = {"<0.1"};

    if (rate >= 100 || !ticks || count % ticks == 0)
        return format_count(whole_from(rate + 0.5));
    if (rate >= 0.1)
        snprintf(words.text, sizeof(words.text), "%.1f", rate);
    return words;
}

const char *words_for_start(const struct profile *profile)
{
    if (!profile->processes.count)
        return "tracing began";
    return profile->processes.items[0].facts.from_start ? "the start" : "attaching";
}

struct formatted words_for_ending(const struct process_facts *facts)
{
    const char *signal = facts->ending == ENDING_SIGNAL ? sigabbrev_np(facts->ending_number) : NULL;
    struct formatted words;

    if (facts->ending == ENDING_NONE && facts->was_let_go)
        return fixed("no longer traced");
    if (facts->ending == ENDING_NONE || facts->ending == ENDING_UNKNOWN)
        return fixed(facts->ending == ENDING_NONE ? "still running" : "ended");
    if (facts->ending == ENDING_EXEC)
        return fixed("replaced by exec");
    if (signal)
        snprintf(words.text, sizeof(words.text), "killed by SIG%s", signal);
    else
        snprintf(words.text, sizeof(words.text),
                 facts->ending == ENDING_SIGNAL ? "killed by signal %d" : "exit status %d",
                 facts->ending_number);
    return words;
}

struct formatted words_for_weight(uint64_t weight, enum sort_key key)
{
    return sort_key_counts_blocks(key) ? format_count(weight) : format_size(weight);
}

struct formatted words_for_bounds(uint64_t weight, double variance, enum sort_key key)
{
    struct bounds bounds = estimate_bounds(weight, variance);
    struct formatted words;

    snprintf(words.text, sizeof(words.text), "%.28s to %.28s",
             words_for_weight(bounds.low, key).text, words_for_weight(bounds.high, key).text);
    return words;
}

struct formatted words_for_change(int64_t change, enum sort_key key)
{
    struct formatted words;

    snprintf(words.text, sizeof(words.text), "%s%.60s",
             change < 0 ? "-"
             : change   ? "+"
                        : "",
             words_for_weight(whole_magnitude(change), key).text);
    return words;
}

const char *words_for_storage(enum storage storage)
{
    return storage == STORAGE_POOLS ? "pools" : storage_names[storage];
}

const char *words_for_key(enum sort_key key)
{
    static const char *const words[SORT_KEY_COUNT] = {
        [SORT_LIVE] = "live bytes",
        [SORT_PEAK] = "bytes at the peak",
        [SORT_ALLOCATED] = "bytes allocated",
        [SORT_COUNT] = "allocations",
        [SORT_TEMPORARY] = "temporary blocks",
        [SORT_LOST] = "lost bytes",
        [SORT_GROWTH] = "bytes gained",
    };

    return words[key];
}

const char *words_for_diff_key(const struct diff_request *request)
{
    bool has_several = request->profiles[SIDE_OLD]->processes.count > 1 ||
                       request->profiles[SIDE_NEW]->processes.count > 1;

    return request->key == SORT_PEAK && has_several ? "the sum of each process's own peak"
                                                    : words_for_key(request->key);
}

char *words_for_sparkline(const uint64_t *values, size_t count, bool unicode)
{
    static const char *const levels[2][8] = {{"_", ".", "-", ":", "=", "+", "*", "#"},
                                             {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    uint64_t highest = 1;

    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, values[i]);
    for (size_t i = 0; i < count; i++)
        fputs(levels[unicode][(size_t)((double)values[i] / (double)highest * 7 + 0.5)], out);
    return text_buffer_close(&buffer);
}

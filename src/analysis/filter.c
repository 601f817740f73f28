#include "analysis/filter.h"

#include <sys/param.h>

#include "analysis/short_name.h"
#include "analysis/suppressions.h"
#include "base/units.h"
#include "base/word_map.h"

enum {
    MATCHES_FUNCTION = 1,
    MATCHES_MODULE = 2,
};

struct filtering {
    const struct filter *filter;
    struct profile *profile;
    uint8_t *frame_matches;
    uint64_t sites_before;
    uint64_t sites_kept;
};

static bool any_matches(const string_list *patterns, const char *text)
{
    VECTOR_FOR_EACH(pattern, patterns) {
        if (suppression_matches(*pattern, text))
            return true;
    }
    return false;
}

static uint8_t match_frame(const struct filter *filter, const struct profile_frame *frame)
{
    AUTO_FREE char *name =
        frame->function && filter->functions.count ? short_name(frame->function) : NULL;
    bool function =
        any_matches(&filter->functions, frame->function) || any_matches(&filter->functions, name);

    return (function ? MATCHES_FUNCTION : 0) |
           (any_matches(&filter->modules, frame->module) ? MATCHES_MODULE : 0);
}

static bool keeps(const struct filtering *filtering, const struct profile_site *site)
{
    const struct filter *filter = filtering->filter;
    const struct tally *tally = &site->figures.tally;
    uint64_t size = tally->live_blocks ? tally->live_bytes / tally->live_blocks
                                       : tally->allocated_bytes / MAX(tally->allocations, 1);
    unsigned missing = (filter->functions.count ? MATCHES_FUNCTION : 0) |
                       (filter->modules.count ? MATCHES_MODULE : 0);

    for (size_t depth = 0; missing && depth < site->stack.depth; depth++)
        missing &= ~filtering->frame_matches[site->stack.frames[depth]];
    for (size_t i = 0; i < LABEL_COUNT; i++)
        missing |= filter->labels[i].count && !any_matches(&filter->labels[i], site->labels.of[i]);
    if (missing || size < filter->min_size || (filter->max_size && size > filter->max_size))
        return false;
    if (!filter->min_age_ns && !filter->max_age_ns)
        return true;
    return site->age_ns && site->age_ns >= filter->min_age_ns &&
           (!filter->max_age_ns || site->age_ns <= filter->max_age_ns);
}

/* A site that is left out stays, without figures, if a kept one names it as holder or held. */
static void mark_needed(struct profile_process *process, const bool *kept, bool *needed)
{
    size_t holdings = 0;

    for (size_t i = 0; i < process->sites.count; i++) {
        const struct profile_holder *holder = process->sites.items[i].holder;

        needed[i] |= kept[i];
        for (size_t step = 0; kept[i] && holder && step < holder->site_count; step++)
            needed[holder->sites[step]] = true;
    }
    VECTOR_FOR_EACH(holding, &process->holdings) {
        if (kept[holding->holder]) {
            needed[holding->held] = true;
            process->holdings.items[holdings++] = *holding;
        }
    }
    process->holdings.count = holdings;
}

static void renumber(struct profile *profile, struct profile_process *process,
                     const uint32_t *indexes, const bool *kept)
{
    VECTOR_FOR_EACH(class, &process->older.classes)
        class->resembles =
            class->resembles && kept[class->resembles - 1] ? indexes[class->resembles - 1] + 1 : 0;
    VECTOR_FOR_EACH(site, &process->sites) {
        if (!site->holder)
            continue;

        struct profile_holder *holder = arena_copy(&profile->arena, site->holder, sizeof(*holder));
        uint32_t *path = arena_allocate(&profile->arena, holder->site_count * sizeof(*path));
        for (size_t step = 0; step < holder->site_count; step++)
            path[step] = indexes[holder->sites[step]];
        holder->sites = path;
        site->holder = holder;
    }
    VECTOR_FOR_EACH(holding, &process->holdings) {
        holding->holder = indexes[holding->holder];
        holding->held = indexes[holding->held];
    }
}

struct kept_totals {
    uint64_t name;
    struct totals totals;
};

/* Keeps those that a site names. A scope's figures are no sum of its sites', so they stay whole. */
static void keep_named(named_totals_list *list, const struct profile_process *process,
                       enum label label)
{
    WORD_MAP(struct kept_totals) sums = {0};
    struct kept_totals *sum;
    size_t kept = 0;

    VECTOR_FOR_EACH(site, &process->sites) {
        if (!site->labels.of[label])
            continue;
        sum = word_map_obtain(&sums, (uintptr_t)site->labels.of[label]);
        totals_add_site(&sum->totals, &site->figures);
    }
    VECTOR_FOR_EACH(each, list) {
        sum = word_map_find(&sums, (uintptr_t)each->name);
        if (!sum)
            continue;
        sum->totals.peak_time_ns = each->totals.peak_time_ns;
        list->items[kept++] =
            (struct named_totals){each->name, label == LABEL_POOL ? sum->totals : each->totals};
    }
    list->count = kept;
    word_map_free(&sums);
}

static void filter_process(struct filtering *filtering, struct profile_process *process)
{
    size_t count = process->sites.count;
    AUTO_FREE bool *kept = memory_zeroed(count, sizeof(*kept));
    AUTO_FREE bool *needed = memory_zeroed(count, sizeof(*needed));
    AUTO_FREE uint32_t *indexes = memory_zeroed(count, sizeof(*indexes));

    for (size_t i = 0; i < count; i++)
        kept[i] = keeps(filtering, &process->sites.items[i]);
    mark_needed(process, kept, needed);
    for (size_t storage = 0; storage < STORAGE_COUNT; storage++)
        process->figures.totals[storage] =
            (struct totals){.peak_time_ns = process->figures.totals[storage].peak_time_ns};
    /* Growth that belongs to no site cannot be among the chosen ones. */
    process->figures.unexplained_bytes = process->figures.file_gain_bytes = 0;
    process->sites.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct profile_site site = process->sites.items[i];

        if (!kept[i]) {
            process->figures.hidden_bytes +=
                profile_site_is_nested(&site) || site.storage == STORAGE_TOUCHED
                    ? 0
                    : site.figures.tally.live_bytes;
            site = (struct profile_site){.stack = site.stack,
                                         .number = site.number,
                                         .storage = site.storage,
                                         .is_of_objects = site.is_of_objects};
        }
        if (site.storage != STORAGE_TOUCHED)
            totals_add_site(&process->figures.totals[site.storage], &site.figures);
        indexes[i] = (uint32_t)process->sites.count;
        if (needed[i])
            process->sites.items[process->sites.count++] = site;
        filtering->sites_kept += kept[i];
    }
    filtering->sites_before += count;
    renumber(filtering->profile, process, indexes, kept);
    keep_named(&process->pools, process, LABEL_POOL);
    keep_named(&process->scopes, process, LABEL_SCOPE);
}

/* The programs of one pid follow each other, so the largest peak is also that of all. */
static bool keep_pid(struct profile *profile, uint32_t pid, struct error *error)
{
    size_t kept = 0;

    VECTOR_FOR_EACH(process, &profile->processes)
        kept += process->facts.pid == pid;
    if (!kept)
        return error_set(error, "it has no process %u; the report without -p lists them", pid);
    profile->peak_bytes = kept = 0;
    VECTOR_FOR_EACH(process, &profile->processes) {
        if (process->facts.pid != pid) {
            profile_process_free(process);
            continue;
        }
        profile->peak_bytes =
            MAX(profile->peak_bytes, process->figures.totals[STORAGE_MALLOC].peak_bytes);
        profile->processes.items[kept++] = *process;
    }
    profile->processes.count = kept;
    return true;
}

static void describe(const struct filtering *filtering)
{
    const struct filter *filter = filtering->filter;
    struct profile *profile = filtering->profile;
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    fprintf(out, "%s of %s, by", format_count(filtering->sites_kept).text,
            format_counted(filtering->sites_before, "site").text);
    VECTOR_FOR_EACH(pattern, &filter->functions)
        fprintf(out, " --function %s", *pattern);
    VECTOR_FOR_EACH(pattern, &filter->modules)
        fprintf(out, " --module %s", *pattern);
    for (size_t i = 0; i < LABEL_COUNT; i++) {
        VECTOR_FOR_EACH(pattern, &filter->labels[i])
            fprintf(out, " --%s %s", label_names[i], *pattern);
    }
    if (filter->min_size)
        fprintf(out, " --min-size %s", format_size(filter->min_size).text);
    if (filter->max_size)
        fprintf(out, " --max-size %s", format_size(filter->max_size).text);
    if (filter->min_age_ns)
        fprintf(out, " --min-age %s", format_duration(filter->min_age_ns).text);
    if (filter->max_age_ns)
        fprintf(out, " --max-age %s", format_duration(filter->max_age_ns).text);
    if (profile->filter)
        fprintf(out, ", from %s", profile->filter);

    AUTO_FREE char *text = text_buffer_close(&buffer);
    profile->filter = interner_string(&profile->strings, text);
}

static bool narrows_sites(const struct filter *filter)
{
    size_t patterns = filter->functions.count + filter->modules.count;

    for (size_t i = 0; i < LABEL_COUNT; i++)
        patterns += filter->labels[i].count;
    return patterns || filter->min_size || filter->max_size || filter->min_age_ns ||
           filter->max_age_ns;
}

bool filter_apply(const struct filter *filter, struct profile *profile, struct error *error)
{
    if (filter->pid && !keep_pid(profile, filter->pid, error))
        return false;
    if (!narrows_sites(filter))
        return true;

    AUTO_FREE uint8_t *frame_matches = memory_zeroed(profile->frames.count, 1);
    struct filtering filtering = {filter, profile, frame_matches, 0, 0};
    for (size_t i = 0; i < profile->frames.count; i++)
        frame_matches[i] = match_frame(filter, &profile->frames.items[i]);
    VECTOR_FOR_EACH(process, &profile->processes)
        filter_process(&filtering, process);
    describe(&filtering);
    return true;
}

void filter_free(struct filter *filter)
{
    string_list_free(&filter->functions);
    string_list_free(&filter->modules);
    for (size_t i = 0; i < LABEL_COUNT; i++)
        string_list_free(&filter->labels[i]);
}

#include "profile/profile.h"

#include "base/clock.h"
#include "base/text.h"

#define TIME_FORMAT "%Y-%m-%dT%H:%M:%SZ"

const char *const storage_names[STORAGE_COUNT] = {
    [STORAGE_MALLOC] = "malloc",   [STORAGE_MAPPED] = "mapped", [STORAGE_SHARED] = "shared",
    [STORAGE_TOUCHED] = "touched", [STORAGE_POOLED] = "pooled", [STORAGE_INLINE] = "inline",
    [STORAGE_FOREIGN] = "foreign",
};

const char *const reachability_names[REACH_COUNT] = {"lost",      "indirect",   "possible",
                                                     "reachable", "suppressed", "unjudged"};

const char *const frame_kind_names[FRAME_KIND_COUNT] = {"native", "jit", "python"};

const char *const sampler_names[SAMPLER_COUNT] = {"none", "gate", "bpf"};

const char *const finding_kind_names[FINDING_KIND_COUNT] = {
    [FINDING_DOUBLE_FREE] = "double_free",         [FINDING_UNKNOWN_FREE] = "unknown_free",
    [FINDING_INTERIOR_FREE] = "interior_free",     [FINDING_MISMATCHED_FREE] = "mismatched_free",
    [FINDING_USE_AFTER_CLOSE] = "use_after_close", [FINDING_ESCAPED] = "escaped",
};

struct profile *profile_create(void)
{
    return memory_zeroed(1, sizeof(struct profile));
}

void profile_process_free(struct profile_process *process)
{
    process_facts_free(&process->facts);
    vector_free(&process->sites);
    vector_free(&process->findings);
    vector_free(&process->timeline);
    vector_free(&process->sizes);
    vector_free(&process->holdings);
    vector_free(&process->pools);
    vector_free(&process->scopes);
    vector_free(&process->adaptations);
    vector_free(&process->older.classes);
    resident_free(&process->resident.start);
    resident_free(&process->resident.end);
    vector_free(&process->resident.timeline);
    heap_graph_destroy(process->graph.blocks);
}

#define COPY_VECTOR(copy, source, member)                                                          \
    ((copy).member = (__typeof__((copy).member)){0},                                               \
     vector_append(&(copy).member, (source)->member.items, (source)->member.count))

struct profile_process profile_process_copy(const struct profile_process *process)
{
    struct profile_process copy = *process;

    copy.facts = process_facts_copy(&process->facts);
    copy.graph = (struct profile_graph){0};
    COPY_VECTOR(copy, process, pools);
    COPY_VECTOR(copy, process, scopes);
    COPY_VECTOR(copy, process, adaptations);
    COPY_VECTOR(copy, process, sites);
    COPY_VECTOR(copy, process, findings);
    COPY_VECTOR(copy, process, timeline);
    COPY_VECTOR(copy, process, sizes);
    COPY_VECTOR(copy, process, holdings);
    COPY_VECTOR(copy, process, older.classes);
    COPY_VECTOR(copy, process, resident.timeline);
    copy.resident.start = resident_copy(&process->resident.start);
    copy.resident.end = resident_copy(&process->resident.end);
    copy.course = NULL;
    return copy;
}

static void intern(struct interner *strings, const char **text)
{
    *text = interner_string(strings, *text);
}

static void intern_labels(struct interner *strings, struct labels *labels)
{
    for (size_t i = 0; i < LABEL_COUNT; i++)
        intern(strings, &labels->of[i]);
}

void profile_process_intern_labels(struct profile_process *process, struct interner *strings)
{
    VECTOR_FOR_EACH(pool, &process->pools)
        intern(strings, &pool->name);
    VECTOR_FOR_EACH(scope, &process->scopes)
        intern(strings, &scope->name);
    VECTOR_FOR_EACH(class, &process->older.classes)
        intern(strings, &class->type);
    VECTOR_FOR_EACH(site, &process->sites)
        intern_labels(strings, &site->labels);
    VECTOR_FOR_EACH(finding, &process->findings) {
        intern_labels(strings, &finding->figures.labels);
        intern(strings, &finding->figures.given_pool);
        intern(strings, &finding->figures.allocated_by);
        intern(strings, &finding->figures.freed_by);
    }
    VECTOR_FOR_EACH(adaptation, &process->adaptations) {
        intern(strings, &adaptation->figures.what);
        intern(strings, &adaptation->figures.from);
        intern(strings, &adaptation->figures.to);
    }
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    VECTOR_FOR_EACH(process, &profile->processes)
        profile_process_free(process);
    vector_free(&profile->processes);
    vector_free(&profile->frames);
    string_list_free(&profile->unchosen);
    string_list_free(&profile->notes);
    string_list_free(&profile->unused_suppressions);
    skipped_list_free(&profile->skipped);
    interner_free(&profile->strings);
    arena_free(&profile->arena);
    name_store_drop(profile->names);
    free(profile);
}

struct scan_figures profile_process_scan(const struct profile_process *process)
{
    struct scan_figures sum = {0};

    VECTOR_FOR_EACH(site, &process->sites) {
        if (site->storage == STORAGE_MALLOC)
            scan_figures_add(&sum, &site->scan);
    }
    return sum;
}

struct scan_figures profile_process_pool_scan(const struct profile_process *process,
                                              const char *pool)
{
    struct scan_figures sum = {0};

    VECTOR_FOR_EACH(site, &process->sites) {
        if (site->storage == STORAGE_POOLED && (!pool || site->labels.of[LABEL_POOL] == pool))
            scan_figures_add(&sum, &site->scan);
    }
    return sum;
}

struct scan_figures profile_process_older_scan(const struct profile_process *process)
{
    struct scan_figures sum = {0};

    VECTOR_FOR_EACH(class, &process->older.classes)
        scan_figures_add(&sum, &class->scan);
    return sum;
}

struct growth profile_site_growth(const struct profile_process *process,
                                  const struct profile_site *site)
{
    if (site->settled.cause)
        return growth_of_settled(site->settled);
    return growth_judge(&process->figures.clock, site->history, site->figures.tally.live_bytes,
                        site->figures.variances.live_bytes);
}

uint64_t profile_site_rate(const struct profile_process *process, const struct profile_site *site)
{
    if (site->settled.cause > CAUSE_RISES)
        return site->settled.bytes_per_second;
    return growth_late_rate(&process->figures.clock, site->history, site->figures.tally.live_bytes);
}

static bool is_objects_pool(const struct profile_process *process, const char *name)
{
    return process->facts.has_objects && name && strcmp(name, OBJECTS_POOL) == 0;
}

struct totals profile_process_objects(const struct profile_process *process)
{
    VECTOR_FOR_EACH(pool, &process->pools) {
        if (is_objects_pool(process, pool->name))
            return pool->totals;
    }
    return (struct totals){0};
}

bool profile_frame_is_operator(const struct profile_frame *frame)
{
    return frame->function && (text_starts_with(frame->function, "operator new") ||
                               text_starts_with(frame->function, "operator delete"));
}

struct tally profile_process_heap(const struct profile_process *process)
{
    struct tally sum = profile_process_objects(process).tally;

    tally_merge(&sum, &process->figures.totals[STORAGE_MALLOC].tally);
    return sum;
}

void profile_process_note_pools(struct profile_process *process)
{
    VECTOR_FOR_EACH(site, &process->sites) {
        if (storage_is_pool(site->storage)) {
            site->is_of_objects = is_objects_pool(process, site->labels.of[LABEL_POOL]);
            site->stack.is_announced = !site->is_of_objects;
            totals_add_site(&process->figures.totals[site->storage], &site->figures);
        }
    }
}

struct totals profile_process_pools(const struct profile_process *process)
{
    struct totals sum = {0};

    for (size_t storage = STORAGE_POOLED; storage < STORAGE_COUNT; storage++)
        totals_merge(&sum, &process->figures.totals[storage]);
    return sum;
}

struct process_figures profile_sum_figures(const struct profile *profile)
{
    struct process_figures sum = {0};

    VECTOR_FOR_EACH(process, &profile->processes)
        process_figures_add(&sum, &process->figures);
    return sum;
}

uint64_t profile_site_peak(const struct profile_process *process, const struct profile_site *site)
{
    for (size_t i = 0; site->labels.of[LABEL_POOL] && i < process->pools.count; i++) {
        if (process->pools.items[i].name == site->labels.of[LABEL_POOL])
            return process->pools.items[i].totals.peak_bytes;
    }
    return process->figures.totals[site->storage].peak_bytes;
}

void profile_number_sites(struct profile *profile)
{
    uint32_t number = 0;

    VECTOR_FOR_EACH(process, &profile->processes) {
        VECTOR_FOR_EACH(site, &process->sites)
            site->number = ++number;
    }
}

static bool has_marked_frame(const struct profile_process *process, const bool *is_marked)
{
    VECTOR_FOR_EACH(site, &process->sites) {
        for (size_t depth = 0; depth < site->stack.depth; depth++) {
            if (is_marked[site->stack.frames[depth]])
                return true;
        }
    }
    return false;
}

void profile_note_module(struct profile *profile, const char *module, const char *note)
{
    AUTO_FREE bool *is_in_module = memory_zeroed(profile->frames.count, sizeof(bool));

    for (size_t i = 0; i < profile->frames.count; i++)
        is_in_module[i] = strcmp(profile->frames.items[i].module ?: "", module) == 0;
    VECTOR_FOR_EACH(process, &profile->processes) {
        if (has_marked_frame(process, is_in_module))
            string_list_add_once(&process->facts.notes, note);
    }
}

void profile_set_duration(struct profile *profile, uint64_t duration_ns)
{
    struct timespec now;
    struct tm parts;
    char text[32];

    clock_gettime(CLOCK_REALTIME, &now);
    time_t start = (time_t)((clock_ns_of(now) - duration_ns) / SECOND_NS);
    strftime(text, sizeof(text), TIME_FORMAT, gmtime_r(&start, &parts));
    profile->duration_ns = duration_ns;
    profile->started_at = interner_string(&profile->strings, text);
}

time_t profile_start_time(const struct profile *profile)
{
    struct tm parts = {0};

    if (!profile->started_at || !strptime(profile->started_at, TIME_FORMAT, &parts))
        return 0;
    return timegm(&parts);
}

#include "report/metrics.h"

#include "analysis/annotated.h"
#include "analysis/coverage.h"
#include "analysis/grouping.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/resident_words.h"

enum {
    MAX_PROCESSES = 50,
    MAX_ENTRIES = 10, /* of each list of a process */
    MAX_VALUE_BYTES = 120,
};

struct series {
    const struct metric *metric;
    const char *line; /* up to its value */
    double value;
};

static void put_label_value(FILE *out, const char *raw)
{
    AUTO_FREE char *text = text_printable(raw);

    for (size_t i = 0; text[i] && (i < MAX_VALUE_BYTES || (text[i] & 0xc0) == 0x80); i++) {
        if (text[i] == '\\' || text[i] == '"')
            fputc('\\', out);
        fputc(text[i], out);
    }
}

void metric_add(struct metric_table *table, const struct metric *metric, const char *const *labels,
                double value)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    bool has_labels = false;

    fprintf(out, "memtrace_%s", metric->name);
    for (; labels && *labels; labels += 2) {
        if (!labels[1])
            continue;
        fprintf(out, "%c%s=\"", has_labels ? ',' : '{', labels[0]);
        put_label_value(out, labels[1]);
        fputc('"', out);
        has_labels = true;
    }
    fputs(has_labels ? "}" : "", out);

    AUTO_FREE char *line = text_buffer_close(&buffer);
    uint32_t index = interner_add(&table->keys, line, buffer.size + 1);

    if (index >= table->series.count)
        vector_push(
            &table->series,
            (struct series){metric, (const char *)interner_entry(&table->keys, index)->bytes, 0});
    table->series.items[index].value += value;
}

static int compare_series(const void *left, const void *right)
{
    const struct series *a = left;
    const struct series *b = right;

    return strcmp(a->metric->name, b->metric->name) ?: strcmp(a->line, b->line);
}

void metric_write(FILE *out, struct metric_table *table)
{
    vector_sort(&table->series, compare_series);
    VECTOR_FOR_EACH(series, &table->series) {
        const struct metric *metric = series->metric;

        if (series == table->series.items || series[-1].metric != metric)
            fprintf(out, "# HELP memtrace_%s %s\n# TYPE memtrace_%s %s\n", metric->name,
                    metric->help, metric->name,
                    text_ends_with(metric->name, "_total") ? "counter" : "gauge");
        fprintf(out, "%s %.16g\n", series->line, series->value);
    }
    vector_free(&table->series);
    interner_free(&table->keys);
}

struct adding {
    struct metric_table *table;
    struct folding *folding;
    const struct profile *profile;
    const struct profile_process *process;
    char pid[16];
};

#define OF_PROCESS(adding) "pid", (adding)->pid, "comm", (adding)->process->facts.comm

static void add_figures(struct adding *adding)
{
    static const struct metric metrics[] = {
        {"heap_live_bytes", "Bytes in live heap blocks that were allocated since the trace began."},
        {"heap_live_blocks", "The number of those blocks."},
        {"heap_peak_bytes", "The most that those bytes have been."},
        {"heap_allocations_total", "Heap blocks allocated."},
        {"heap_frees_total", "Heap blocks freed."},
        {"heap_allocated_bytes_total", "Heap bytes allocated."},
        {"mapped_live_bytes", "Anonymous memory that the program has mapped itself."},
        {"shared_live_bytes", "Its mappings of memfd and tmpfs files, and of System V."},
        {"findings_total", "Bad frees, uses after close and escaped blocks."},
        {"dropped_events_total", "Events that were lost, which makes the other figures uncertain."},
        {"overhead_seconds_total", "The estimated CPU time that the probes have cost the process."},
        {"sampled", "1 if the figures of the heap are estimates."},
    };
    const struct profile_process *process = adding->process;
    const struct totals *heap = &process->figures.totals[STORAGE_MALLOC];
    const char *labels[] = {OF_PROCESS(adding),       "unit", process->facts.unit, "container",
                            process->facts.container, NULL};
    uint64_t findings = 0;

    VECTOR_FOR_EACH(finding, &process->findings)
        findings += finding->figures.count;

    const double values[ARRAY_LENGTH(metrics)] = {
        (double)heap->tally.live_bytes,
        (double)heap->tally.live_blocks,
        (double)heap->peak_bytes,
        (double)heap->tally.allocations,
        (double)heap->tally.frees,
        (double)heap->tally.allocated_bytes,
        (double)process->figures.totals[STORAGE_MAPPED].tally.live_bytes,
        (double)process->figures.totals[STORAGE_SHARED].tally.live_bytes,
        (double)findings,
        (double)process->figures.dropped_events,
        (double)process->facts.overhead_ns / SECOND_NS,
        process->facts.sampler != SAMPLER_NONE,
    };

    for (size_t i = 0; i < ARRAY_LENGTH(metrics); i++)
        metric_add(adding->table, &metrics[i], labels, values[i]);
}

/* What is unknown has no series, since a zero would be taken for a measurement. */
static void add_resident(struct adding *adding)
{
    static const struct metric total = {"resident_bytes",
                                        "Resident memory, as the kernel counts it."};
    static const struct metric split = {"resident_part_bytes",
                                        "Where resident memory was at the latest look."};
    static const struct metric unexplained = {
        "unexplained_growth_bytes",
        "What resident memory has gained beyond the growing sites, while it keeps climbing."};
    static const struct metric files = {
        "open_file_growth_bytes",
        "What open memfd and tmpfs files have gained unmapped, while they keep growing."};
    static const char *const parts[SHARE_COUNT] = {"heap_in_use", "heap_free", "stacks",
                                                   "mapped",      "shared",    "files"};
    const struct profile_process *process = adding->process;
    const struct resident *end = &process->resident.end;
    const char *labels[] = {OF_PROCESS(adding),
                            "unit",
                            process->facts.unit,
                            "container",
                            process->facts.container,
                            "part",
                            NULL,
                            NULL};
    const char **part = &labels[ARRAY_LENGTH(labels) - 2];

    if (process->figures.rss_bytes)
        metric_add(adding->table, &total, labels, (double)process->figures.rss_bytes);
    metric_add(adding->table, &unexplained, labels, (double)process->figures.unexplained_bytes);
    metric_add(adding->table, &files, labels, (double)process->figures.file_gain_bytes);
    for (enum resident_share_kind kind = 0; end->is_known && kind < SHARE_COUNT; kind++) {
        struct resident_share share = words_for_share(end, kind);

        *part = kind == SHARE_HEAP_USED && !end->knows_free ? "heap" : parts[kind];
        if (share.is_known)
            metric_add(adding->table, &split, labels, (double)share.bytes);
    }
}

static void add_sites(struct adding *adding, enum sort_key key, const struct metric *metric)
{
    struct ranking ranking =
        ranking_create(adding->folding, &(struct ranking_request){adding->profile, adding->process,
                                                                  STORAGE_OWN, key, GROUP_LINE});

    for (size_t i = 0, added = 0; i < ranking.groups.count && added < MAX_ENTRIES; i++) {
        const struct site_group *group = &ranking.groups.items[i];

        /* Touched pages may lie in another site's mapping, so a sum would have them twice. */
        if (key == SORT_LIVE && group->heaviest->storage == STORAGE_TOUCHED)
            continue;
        added++;

        AUTO_FREE char *site = folding_describe_site(adding->folding, &group->heaviest->stack);

        metric_add(adding->table, metric,
                   (const char *[]){OF_PROCESS(adding), "site", site, "storage",
                                    storage_names[group->heaviest->storage], NULL},
                   (double)(key == SORT_GROWTH ? group->growth.bytes_per_second : group->weight));
    }
    ranking_free(&ranking);
}

static void add_named(struct adding *adding, const named_totals_list *list, enum label label,
                      const struct metric *metric)
{
    named_totals_list sorted = named_totals_by_peak(list);

    for (size_t i = 0; i < sorted.count && i < MAX_ENTRIES; i++)
        metric_add(
            adding->table, metric,
            (const char *[]){OF_PROCESS(adding), label_names[label], sorted.items[i].name, NULL},
            (double)sorted.items[i].totals.tally.live_bytes);
    vector_free(&sorted);
}

static void add_process(struct adding *adding)
{
    static const struct metric site = {"site_live_bytes",
                                       "Live bytes of the largest lines of source."};
    static const struct metric growth = {"site_growth_bytes_per_second",
                                         "How fast the lines that keep growing do so."};
    static const struct metric pool = {"pool_live_bytes", "Live bytes of the largest pools."};
    static const struct metric scope = {"scope_live_bytes", "Live bytes of the largest scopes."};

    snprintf(adding->pid, sizeof(adding->pid), "%u", adding->process->facts.pid);
    /* Without an allocator its heap is unknown, but the kernel's figures hold. */
    if (adding->process->facts.allocators.count)
        add_figures(adding);
    add_resident(adding);
    add_sites(adding, SORT_LIVE, &site);
    add_sites(adding, SORT_GROWTH, &growth);
    add_named(adding, &adding->process->pools, LABEL_POOL, &pool);
    add_named(adding, &adding->process->scopes, LABEL_SCOPE, &scope);
}

void metric_add_profile(struct metric_table *table, const struct profile *profile,
                        const struct folding_options *options)
{
    static const struct metric traced = {
        "traced_processes", "Processes that are being traced. Only the largest have series."};
    static const struct metric skipped = {"skipped_processes",
                                          "Processes that were selected and could not be traced."};
    struct adding adding = {table, folding_create(profile, options), profile, NULL, ""};
    process_order order = processes_by_size(profile);
    size_t count = 0;
    size_t added = 0;

    VECTOR_FOR_EACH(process, &order) {
        adding.process = *process;
        if (!process_is_traced(&(*process)->facts))
            continue;
        count += (*process)->facts.allocators.count > 0;
        if (added++ < MAX_PROCESSES)
            add_process(&adding);
    }
    metric_add(table, &traced, NULL, (double)count);
    metric_add(table, &skipped, NULL, (double)profile->skipped.count);
    vector_free(&order);
    folding_destroy(adding.folding);
}

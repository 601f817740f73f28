#include "report/html.h"

#include "analysis/coverage.h"
#include "report/html_annotations.h"
#include "report/html_page.h"
#include "report/html_places.h"
#include "report/html_resident.h"
#include "report/resident_words.h"

static void put_verdicts(struct json_writer *json, struct page *page)
{
    const struct profile *profile = page->profile;
    struct verdicts verdicts = verdicts_of_profile(page->folding, profile);
    struct verdict_words words = words_for_verdicts(profile, &verdicts);
    string_list beyond = words_beyond_verdicts(profile, &verdicts);

    json_open(json, "verdicts", '{');
    json_put_string(json, "lost", words.lost.text);
    json_put_string(json, "lostCaveat", words.lost_caveat.text);
    json_put_string(json, "growing", words.growing.text);
    json_put_string(json, "growingCaveat", words.growing_caveat.text);
    json_put_string(json, "steady", words.steady.text);
    json_put_string(json, "undecided", words.undecided.text);
    json_put_number(json, "lostBytes", words.knows_lost ? verdicts_lost_bytes(&verdicts) : 0);
    if (!words.knows_lost || verdicts.earlier_scan_ns)
        json_put_string(json, "lostDoubt",
                        words.knows_lost ? "unknown since the last scan" : words.lost.text);
    if (words.knows_growing)
        json_put_number(json, "growingBytes", verdicts.growing_bytes);
    json_put_strings(json, "beyond", &beyond);
    json_close(json, '}');
    string_list_free(&beyond);
}

/* What heads the page: of `process` alone, or of all if that is NULL. */
static void put_summary(struct html_report *html, const struct profile_process *process)
{
    struct profile part = *html->page.profile;
    struct page page = html->page;

    if (process) {
        part.processes.items += process - part.processes.items;
        part.processes.count = 1;
    }
    page.profile = &part;
    json_open(html->json, "summary", '{');
    html_put_coverage(html->json, &page);
    put_verdicts(html->json, &page);
    json_close(html->json, '}');
}

static void put_findings(struct html_report *html, const struct profile_process *process)
{
    struct json_writer *json = html->json;

    json_open(json, "findings", '[');
    VECTOR_FOR_EACH(finding, &process->findings) {
        AUTO_FREE char *title = words_for_finding(&finding->figures);
        AUTO_FREE char *labels = words_for_labels(&finding->figures.labels);

        json_open(json, NULL, '{');
        json_put_string(json, "title", title);
        json_put_string(json, "labels", labels);
        json_put_number(json, "count",
                        finding->figures.kind == FINDING_ESCAPED ? 1 : finding->figures.count);
        json_put_hex(json, "address", finding->figures.address);
        json_open(json, "stacks", '[');
        for (size_t i = 0; i < FINDING_STACKS; i++) {
            struct labelled_stack each = words_for_finding_stack(finding, i);

            if (!each.stack->frames)
                continue;
            json_open(json, NULL, '{');
            json_put_string(json, "label", each.label);
            json_put_number(json, "node",
                            html_stacks_add(&html->stacks, each.stack, HTML_FIRST_FRAME));
            json_put_number(json, "blamed", folding_blame(html->page.folding, each.stack));
            json_close(json, '}');
        }
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_charts(struct json_writer *json, const struct profile_process *process)
{
    json_open(json, "timeline", '[');
    VECTOR_FOR_EACH(point, &process->timeline) {
        json_open(json, NULL, '[');
        json_put_number(json, NULL, point->time_ns);
        json_put_number(json, NULL, timeline_point_heap(point));
        json_put_number(json, NULL, point->mapped_bytes);
        json_put_number(json, NULL, point->rss_bytes);
        json_close(json, ']');
    }
    json_close(json, ']');
    json_open(json, "sizes", '[');
    VECTOR_FOR_EACH(class, &process->sizes) {
        json_open(json, NULL, '{');
        json_put_number(json, "count", class->allocations);
        json_put_number(json, "allocated", class->allocated_bytes);
        json_put_number(json, "blocks", class->live_blocks);
        json_put_number(json, "live", class->live_bytes);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_totals(struct json_writer *json, const char *key, const struct totals *totals)
{
    json_open(json, key, '{');
    json_put_number(json, "live", totals->tally.live_bytes);
    json_put_number(json, "peak", totals->peak_bytes);
    json_put_number(json, "peakTime", totals->peak_time_ns);
    json_close(json, '}');
}

/* Malloc's blocks and Python's objects peak apart, so only the timeline has their joint peak. */
static struct totals whole_heap(const struct profile_process *process)
{
    struct totals heap = process->figures.totals[STORAGE_MALLOC];

    heap.tally = profile_process_heap(process);
    VECTOR_FOR_EACH(point, &process->timeline) {
        if (point->object_bytes && timeline_point_heap(point) > heap.peak_bytes) {
            heap.peak_bytes = timeline_point_heap(point);
            heap.peak_time_ns = point->time_ns;
        }
    }
    return heap;
}

static void put_all_totals(struct json_writer *json, const struct profile_process *process)
{
    struct totals heap = whole_heap(process);

    if (process->facts.allocators.count || heap.peak_bytes)
        put_totals(json, "heap", &heap);
    put_totals(json, "mapped", &process->figures.totals[STORAGE_MAPPED]);
    if (process->figures.rss_bytes)
        json_put_number(json, "residentBytes", process->figures.rss_bytes);
}

static void put_process(struct html_report *html, const struct profile_process *process)
{
    struct json_writer *json = html->json;
    const struct process_facts *facts = &process->facts;

    json_break_line(json);
    json_open(json, NULL, '{');
    json_put_string(json, "comm", facts->comm);
    json_put_number(json, "pid", facts->pid);
    json_put_number(json, "start", facts->start_ns);
    json_put_string(json, "owner", process_owner(facts));
    json_put_strings(json, "command", &facts->command);
    json_put_string(json, "ending", words_for_ending(facts).text);
    json_put_bool(json, "running", process_is_traced(facts));
    json_put_bool(json, "replaced", facts->ending == ENDING_EXEC);
    json_put_bool(json, "knowsFindings", process_knows_findings(facts));
    if (html->page.profile->processes.count > 1)
        put_summary(html, process);
    put_all_totals(json, process);
    put_charts(json, process);
    put_findings(html, process);
    html_put_annotations(json, &html->page, process);
    html_put_resident(json, &html->page, process);
    html_put_places(html, process);
    json_close(json, '}');
}

static void put_skipped(struct json_writer *json, const skipped_list *list)
{
    json_open(json, "skipped", '[');
    VECTOR_FOR_EACH(each, list) {
        AUTO_FREE char *line =
            string_format("%s (pid %u): %s", each->comm, each->pid, each->reason);

        json_put_string(json, NULL, line);
    }
    json_close(json, ']');
}

void html_write_data(FILE *out, const struct profile *profile, const struct text_options *options)
{
    struct text_options plain = html_text_options(options);
    process_order order = processes_by_size(profile);
    struct html_report html = {.json = html_data_begin(out, "report"),
                               .page = page_open(NULL, profile, &plain)};

    json_put_bool(html.json, "live", options->is_live);
    put_skipped(html.json, &profile->skipped);
    json_put_string(html.json, "storage", words_for_storage(options->storage));
    json_put_string(html.json, "sort", sort_key_names[options->sort]);
    json_put_bool(html.json, "filtered", profile->filter != NULL);
    json_put_bool(html.json, "sampled", profile->sample_interval != 0);
    json_put_bool(html.json, "inspected", profile->is_inspection);
    json_put_number(html.json, "peak", profile->peak_bytes);
    json_put_bool(html.json, "peakIsOfPart", profile->is_peak_of_part);
    put_summary(&html, NULL);
    json_open(html.json, "processes", '[');
    VECTOR_FOR_EACH(process, &order)
        put_process(&html, *process);
    json_close(html.json, ']');
    json_put_strings(html.json, "holders", &html.holders);
    html_stacks_put(html.json, &html.stacks, &html.page, 1, false);
    html_data_end(html.json);
    html_stacks_free(&html.stacks);
    string_list_free(&html.holders);
    interner_free(&html.holder_keys);
    vector_free(&order);
    page_close(&html.page);
}

void html_write(FILE *out, const struct profile *profile, const struct text_options *options)
{
    html_page_begin(out);
    html_write_data(out, profile, options);
    html_page_end(out);
}

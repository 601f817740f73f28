#include "report/html.h"

#include "analysis/call_tree.h"
#include "analysis/coverage.h"
#include "base/text.h"
#include "report/html_annotations.h"
#include "report/html_page.h"
#include "report/html_resident.h"
#include "report/resident_words.h"
#include "report/text_verdicts.h"

enum {
    /* Source lines and evidence take reading files and searching. */
    DETAILED_PLACES = 1000,
    ALWAYS_DETAILED = 5,
};

struct html {
    struct json_writer *json;
    struct page page;
    struct stack_tree tree; /* of frame indexes, and two past them for what is not known */
    label_path path;
    size_t places;
};

static uint32_t node_of(struct html *html, const struct profile_stack *stack)
{
    uint32_t frame_count = (uint32_t)html->page.profile->frames.count;

    html->path.count = 0;
    if (!stack->depth || !stack->complete)
        vector_push(&html->path, frame_count + !stack->depth);
    for (size_t depth = stack->depth; depth > 0; depth--)
        vector_push(&html->path, stack->frames[depth - 1]);
    return stack_tree_add(&html->tree, &html->path, 0);
}

static void put_frame(struct json_writer *json, const char *name, const char *place,
                      enum ownership ownership)
{
    json_open(json, NULL, '[');
    json_put_string(json, NULL, name);
    json_put_string(json, NULL, place);
    json_put_number(json, NULL, ownership);
    json_close(json, ']');
}

static void put_frames(struct html *html)
{
    const struct profile *profile = html->page.profile;

    json_open(html->json, "frames", '[');
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        const char *name = folding_name(html->page.folding, i);
        AUTO_FREE char *place =
            describe_place(frame, frame->file ? page_short_path(&html->page, frame->file) : NULL);

        put_frame(html->json, name ?: place, name ? place : "",
                  folding_ownership(html->page.folding, i));
    }
    put_frame(html->json, LABEL_STACK_CUT, "", OWNER_RUNTIME);
    put_frame(html->json, LABEL_NO_STACK, "", OWNER_RUNTIME);
    json_close(html->json, ']');
}

static void put_verdicts(struct html *html)
{
    const struct profile *profile = html->page.profile;
    struct verdicts verdicts = verdicts_of_profile(html->page.folding, profile);
    struct verdict_words words = words_for_verdicts(profile, &verdicts);
    string_list beyond = words_beyond_verdicts(profile, &verdicts);

    json_open(html->json, "verdicts", '{');
    json_put_string(html->json, "lost", words.lost.text);
    json_put_string(html->json, "lostCaveat", words.lost_caveat.text);
    json_put_string(html->json, "growing", words.growing.text);
    json_put_string(html->json, "growingCaveat", words.growing_caveat.text);
    json_put_string(html->json, "steady", words.steady.text);
    json_put_string(html->json, "undecided", words.undecided.text);
    json_put_bool(html->json, "scanned", verdicts.scanned_processes > 0);
    json_put_strings(html->json, "beyond", &beyond);
    json_close(html->json, '}');
    string_list_free(&beyond);
}

static const struct {
    const char *name;
    enum sort_key key;
} verdict_lists[] = {{"lost", SORT_LOST},
                     {"growing", SORT_GROWING},
                     {"steady", SORT_STEADY},
                     {"undecided", SORT_UNDECIDED}};

struct rankings {
    struct ranking every;
    struct ranking by_verdict[ARRAY_LENGTH(verdict_lists)];
    /* For each group of `every`, itself in the other rankings, or NULL. */
    const struct site_group *(*twins)[ARRAY_LENGTH(verdict_lists)];
};

static struct rankings rank(struct html *html, const struct profile_process *process)
{
    struct ranking_request request = {html->page.profile, process, STORAGE_ANY, SORT_EVERY,
                                      GROUP_LINE};
    struct rankings rankings = {.every = ranking_create(html->page.folding, &request)};

    rankings.twins = memory_zeroed(rankings.every.groups.count, sizeof(*rankings.twins));
    for (size_t i = 0; i < ARRAY_LENGTH(verdict_lists); i++) {
        request.key = verdict_lists[i].key;
        request.storage = request.key == SORT_GROWING ? STORAGE_OWN : STORAGE_MALLOC;
        rankings.by_verdict[i] = ranking_create(html->page.folding, &request);
        VECTOR_FOR_EACH(group, &rankings.by_verdict[i].groups)
            rankings.twins[rankings.every.site_groups[group->heaviest - process->sites.items]][i] =
                group;
    }
    return rankings;
}

static void put_evidence(struct html *html, const struct profile_process *process,
                         const struct site_group *group, enum sort_key key)
{
    struct text_buffer buffer;

    html->page.out = text_buffer_open(&buffer);
    text_evidence(&html->page, process, group, key, 0);

    AUTO_FREE char *text = text_buffer_close(&buffer);
    if (*text)
        json_put_string(html->json, "evidence", text);
}

/* Returns whether the place is among the first of a verdict. */
static bool put_place_verdicts(struct html *html, const struct profile_process *process,
                               const struct rankings *rankings, size_t index)
{
    bool is_prominent = false;

    for (size_t i = 0; i < ARRAY_LENGTH(verdict_lists); i++) {
        const struct site_group *twin = rankings->twins[index][i];

        if (!twin || (process->facts.ending == ENDING_EXEC && verdict_lists[i].key != SORT_LOST))
            continue;

        bool is_first = twin - rankings->by_verdict[i].groups.items < ALWAYS_DETAILED;
        json_open(html->json, verdict_lists[i].name, '{');
        json_put_number(html->json, "bytes", twin->weight);
        if (is_first || html->places < DETAILED_PLACES)
            put_evidence(html, process, twin, verdict_lists[i].key);
        json_close(html->json, '}');
        is_prominent |= is_first;
    }
    return is_prominent;
}

static void put_sites(struct html *html, const struct profile_process *process,
                      const struct ranking *every)
{
    json_open(html->json, "sites", '[');
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct profile_site *site = &process->sites.items[i];
        const struct tally *tally = &site->figures.tally;
        const uint64_t values[] = {
            every->site_groups[i],
            node_of(html, &site->stack),
            folding_blame(html->page.folding, &site->stack),
            site->number,
            tally->live_bytes,
            site->figures.bytes_at_peak,
            site->scan.amounts[REACH_LOST].bytes + site->holds.bytes,
            tally->allocated_bytes,
            tally->allocations,
        };

        for (size_t column = 0; column < ARRAY_LENGTH(values); column++)
            json_put_number(html->json, NULL, values[column]);
    }
    json_close(html->json, ']');
}

static void put_bounds(struct json_writer *json, const struct site_figures *figures)
{
    struct bounds bounds =
        estimate_bounds(figures->tally.live_bytes, figures->variances.live_bytes);

    json_put_number(json, "low", bounds.low);
    json_put_number(json, "high", bounds.high);
}

static void put_annotated_place(struct json_writer *json, const struct profile_process *process,
                                const struct site_group *group)
{
    const struct tick_figures *figures = &group->figures.in_ticks;
    AUTO_FREE char *words = words_for_labels(&group->heaviest->labels);
    AUTO_FREE char *labels = string_format("%s%s", group->mixed_labels ? "such as " : "", words);

    if (*words)
        json_put_string(json, "labels", labels);
    if (!process->figures.ticks.ended)
        return;
    json_open(json, "inFrames", '[');
    json_put_number(json, NULL, figures->allocations);
    json_put_number(json, NULL, figures->frees);
    json_put_number(json, NULL, figures->worst_allocations);
    json_close(json, ']');
}

static void put_places(struct html *html, const struct profile_process *process)
{
    struct rankings rankings = rank(html, process);
    struct json_writer *json = html->json;

    json_open(json, "places", '[');
    for (size_t i = 0; i < rankings.every.groups.count; i++, html->places++) {
        const struct site_group *group = &rankings.every.groups.items[i];
        const struct profile_site *site = group->heaviest;

        json_break_line(json);
        json_open(json, NULL, '{');
        json_put_number(json, "frame",
                        site->stack.depth ? site->stack.frames[group->blamed_depth]
                                          : html->page.profile->frames.count + 1);
        json_put_string(json, "storage", storage_names[site->storage]);
        if (site->is_of_objects)
            json_put_bool(json, "objects", true);
        json_put_number(json, "blocks", group->figures.tally.live_blocks);
        json_put_number(json, "temporary", group->figures.temporary);
        json_put_number(json, "rate", group->growth.bytes_per_second);
        if (group->figures.variances.live_bytes > 0)
            put_bounds(json, &group->figures);
        put_annotated_place(json, process, group);
        html_put_residence(json, group);
        if ((put_place_verdicts(html, process, &rankings, i) || html->places < DETAILED_PLACES) &&
            site->stack.depth)
            html_put_source(
                json, process,
                profile_frame_at(html->page.profile, &site->stack, group->blamed_depth));
        json_close(json, '}');
    }
    json_close(json, ']');
    put_sites(html, process, &rankings.every);
    ranking_free(&rankings.every);
    for (size_t i = 0; i < ARRAY_LENGTH(verdict_lists); i++)
        ranking_free(&rankings.by_verdict[i]);
    free(rankings.twins);
}

static void put_findings(struct html *html, const struct profile_process *process)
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
            json_put_number(json, "node", node_of(html, each.stack));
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

static void put_process(struct html *html, const struct profile_process *process)
{
    struct json_writer *json = html->json;

    json_break_line(json);
    json_open(json, NULL, '{');
    json_put_string(json, "comm", process->facts.comm);
    json_put_number(json, "pid", process->facts.pid);
    json_put_string(json, "owner", process_owner(&process->facts));
    json_put_strings(json, "command", &process->facts.command);
    json_put_string(json, "ending", words_for_ending(&process->facts).text);
    json_put_number(json, "peak", process->figures.totals[STORAGE_MALLOC].peak_bytes);
    put_charts(json, process);
    put_findings(html, process);
    html_put_annotations(json, &html->page, process);
    html_put_resident(json, &html->page, process);
    put_places(html, process);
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
    struct html html = {
        .json = html_data_begin(out, "report", order.count ? order.items[0]->facts.comm : ""),
        .page = page_open(NULL, profile, &plain)};

    json_put_bool(html.json, "live", options->is_live);
    put_skipped(html.json, &profile->skipped);
    json_put_string(html.json, "storage", words_for_storage(options->storage));
    json_put_string(html.json, "sort", sort_key_names[options->sort]);
    json_put_bool(html.json, "filtered", profile->filter != NULL);
    json_put_bool(html.json, "sampled", profile->sample_interval != 0);
    json_put_bool(html.json, "inspected", profile->is_inspection);
    json_put_number(html.json, "peak", profile->peak_bytes);
    html_put_coverage(html.json, &html.page);
    put_verdicts(&html);
    json_open(html.json, "processes", '[');
    VECTOR_FOR_EACH(process, &order)
        put_process(&html, *process);
    json_close(html.json, ']');
    put_frames(&html);
    html_put_nodes(html.json, &html.tree);
    html_data_end(html.json);
    stack_tree_free(&html.tree);
    vector_free(&html.path);
    vector_free(&order);
    page_close(&html.page);
}

void html_write(FILE *out, const struct profile *profile, const struct text_options *options)
{
    html_page_begin(out);
    html_write_data(out, profile, options);
    html_page_end(out);
}

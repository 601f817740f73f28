#include "report/html_diff.h"

#include "analysis/changed_stacks.h"
#include "base/text.h"
#include "report/html_page.h"
#include "report/html_stacks.h"

enum {
    DETAILED_CHANGES = 500 /* at each end of the list */
};

struct html_diff {
    struct json_writer *json;
    struct page pages[SIDE_COUNT];
    struct html_stacks stacks;
};

/* `place` is the index of the change, or past the last one for a place that is the same. */
static void put_stacks_of(struct html_diff *html, struct stack_matcher *matcher,
                          const struct change *change, size_t place)
{
    stack_changes changes = stack_changes_of(matcher, change);
    size_t old_frames = html->pages[SIDE_OLD].profile->frames.count;

    VECTOR_FOR_EACH(each, &changes) {
        enum side side = stack_change_side(each);
        const struct profile_site *site = each->sites[side]->site;
        const uint64_t values[] = {
            place,
            html_stacks_add(&html->stacks, &site->stack,
                            (uint32_t)(HTML_FIRST_FRAME + (side == SIDE_NEW ? old_frames : 0))),
            folding_blame(html->pages[side].folding, &site->stack),
            site->number,
            each->weights[SIDE_OLD],
            each->weights[SIDE_NEW],
        };

        for (size_t column = 0; column < ARRAY_LENGTH(values); column++)
            json_put_number(html->json, NULL, values[column]);
    }
    vector_free(&changes);
}

static void put_stacks(struct html_diff *html, const struct diff *diff)
{
    struct stack_matcher matcher = stack_matcher_create(diff);

    json_open(html->json, "sites", '[');
    VECTOR_FOR_EACH(change, &diff->changes)
        put_stacks_of(html, &matcher, change, (size_t)(change - diff->changes.items));
    VECTOR_FOR_EACH(same, &diff->unchanged)
        put_stacks_of(html, &matcher, same, diff->changes.count);
    json_close(html->json, ']');
    stack_matcher_free(&matcher);
}

static void put_change(struct html_diff *html, const struct diff *diff, size_t index)
{
    struct json_writer *json = html->json;
    const struct change *change = &diff->changes.items[index];
    const struct place *place = &change->sides[change_side(change)];
    const struct profile_frame *frame = place->frame;
    struct page *page = &html->pages[change_side(change)];
    const char *name = LABEL_NO_STACK;
    AUTO_FREE char *where = NULL;

    if (frame && diff->request.grouping == GROUP_MODULE) {
        name = path_basename(frame->module ?: "generated code");
    } else if (frame) {
        name = folding_name(page->folding, place->heaviest->stack.frames[place->blamed_depth]);
        where = describe_place(frame, frame->file ? page_short_path(page, frame->file) : NULL);
    }
    json_break_line(json);
    json_open(json, NULL, '{');
    json_put_string(json, "name", name ?: where);
    json_put_string(json, "place", name && where ? where : "");
    json_put_string(json, "storage",
                    place->heaviest->is_of_objects ? "Python objects"
                                                   : storage_names[place->heaviest->storage]);
    json_put_number(json, "before", change->sides[SIDE_OLD].weight);
    json_put_number(json, "after", change->sides[SIDE_NEW].weight);
    json_put_number(json, "error", change->error);
    if (frame && (index < DETAILED_CHANGES || diff->changes.count - index <= DETAILED_CHANGES))
        html_put_source(json, place->process, frame);
    json_close(json, '}');
}

static void put_part(struct html_diff *html, const struct diff *diff)
{
    struct json_writer *json = html->json;

    json_open(json, NULL, '{');
    json_put_string(json, "storage", words_for_storage(diff->request.storage));
    json_put_bool(json, "blind", diff_is_blind(diff));
    json_put_number(json, "before", diff->totals[SIDE_OLD]);
    json_put_number(json, "after", diff->totals[SIDE_NEW]);
    json_put_number(json, "grew", diff->gained);
    json_put_number(json, "shrank", diff->lost);
    json_open(json, "changes", '[');
    for (size_t i = 0; i < diff->changes.count; i++)
        put_change(html, diff, i);
    json_close(json, ']');
    put_stacks(html, diff);
    json_close(json, '}');
}

void html_write_diff(FILE *out, const struct named_diff *named, const struct text_options *options)
{
    const struct diff *diff = named->diff;
    struct text_options plain = html_text_options(options);
    AUTO_FREE char *title = string_format("%s → %s", path_basename(named->names[SIDE_OLD]),
                                          path_basename(named->names[SIDE_NEW]));

    html_page_begin(out);

    struct html_diff html = {.json = html_data_begin(out, "diff")};
    struct json_writer *json = html.json;

    json_put_string(json, "title", title);
    json_put_string(json, "weight", words_for_diff_key(&diff->request));
    json_put_bool(json, "counts", sort_key_counts_blocks(diff->request.key));
    json_put_bool(json, "ofPeaks", diff->request.key == SORT_PEAK);
    json_put_bool(json, "coversMappings", diff_covers_mappings(&diff->request));
    json_open(json, "sides", '[');
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        html.pages[side] = page_open(NULL, diff->request.profiles[side], &plain);
        json_open(json, NULL, '{');
        html_put_coverage(json, &html.pages[side]);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "parts", '[');
    put_part(&html, diff);
    VECTOR_FOR_EACH(other, &named->beside)
        put_part(&html, *other);
    json_close(json, ']');
    html_stacks_put(json, &html.stacks, html.pages, SIDE_COUNT, diff->rebuilt);
    html_data_end(json);
    html_page_end(out);
    html_stacks_free(&html.stacks);
    page_close(&html.pages[SIDE_OLD]);
    page_close(&html.pages[SIDE_NEW]);
}

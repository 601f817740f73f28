#include "report/html_diff.h"

#include "analysis/call_tree.h"
#include "base/text.h"
#include "report/html_page.h"

enum {
    DETAILED_CHANGES = 500, /* at each end of the list */
    CALLERS = 12,
};

static void put_tree(struct json_writer *json, const struct diff *diff)
{
    struct call_tree tree = call_tree_of_diff(diff);

    json_open(json, "labels", '[');
    for (uint32_t i = 0; i < interner_count(&tree.labels); i++)
        json_put_string(json, NULL, call_tree_label(&tree, i));
    json_close(json, ']');
    html_put_nodes(json, &tree.stacks);
    json_open(json, "stacks", '[');
    for (uint32_t node = 0; node < tree.stacks.nodes.count; node++) {
        if (!tree.stacks.nodes.items[node].stacks)
            continue;
        json_put_number(json, NULL, node);
        json_put_number(json, NULL, call_tree_baseline(&tree, node));
        json_put_number(json, NULL, tree.stacks.nodes.items[node].own_weight);
    }
    json_close(json, ']');
    call_tree_free(&tree);
}

static void put_details(struct json_writer *json, struct page *page, const struct place *place)
{
    frame_indexes callers =
        folding_callers(page->folding, &place->heaviest->stack, place->blamed_depth, CALLERS);

    html_put_source(json, place->process, place->frame);
    json_open(json, "callers", '[');
    VECTOR_FOR_EACH(caller, &callers) {
        AUTO_FREE char *text = folding_describe_frame(page->folding, *caller);

        json_put_string(json, NULL, text);
    }
    json_close(json, ']');
    vector_free(&callers);
}

static void put_change(struct json_writer *json, struct page *pages, const struct diff *diff,
                       size_t index)
{
    const struct change *change = &diff->changes.items[index];
    const struct place *place = &change->sides[change_side(change)];
    const struct profile_frame *frame = place->frame;
    struct page *page = &pages[change_side(change)];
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
    json_put_number(json, "before", change->sides[SIDE_OLD].weight);
    json_put_number(json, "after", change->sides[SIDE_NEW].weight);
    json_put_number(json, "error", change->error);
    json_put_number(json, "stacks", place->paths);
    if (frame && (index < DETAILED_CHANGES || diff->changes.count - index <= DETAILED_CHANGES))
        put_details(json, page, place);
    json_close(json, '}');
}

void html_write_diff(FILE *out, const struct named_diff *named, const struct text_options *options)
{
    const struct diff *diff = named->diff;
    struct text_options plain = html_text_options(options);
    AUTO_FREE char *title = string_format("%s → %s", path_basename(named->names[SIDE_OLD]),
                                          path_basename(named->names[SIDE_NEW]));
    struct page pages[SIDE_COUNT];

    html_page_begin(out);

    struct json_writer *json = html_data_begin(out, "diff", title);

    json_put_string(json, "weight", words_for_key(diff->request.key));
    json_put_bool(json, "counts", sort_key_counts_blocks(diff->request.key));
    json_put_number(json, "grew", diff->gained);
    json_put_number(json, "shrank", diff->lost);
    json_open(json, "sides", '[');
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        pages[side] = page_open(NULL, diff->request.profiles[side], &plain);
        json_open(json, NULL, '{');
        json_put_string(json, "name", named->names[side]);
        json_put_number(json, "total", diff->totals[side]);
        html_put_coverage(json, &pages[side]);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "changes", '[');
    for (size_t i = 0; i < diff->changes.count; i++)
        put_change(json, pages, diff, i);
    json_close(json, ']');
    put_tree(json, diff);
    html_data_end(json);
    html_page_end(out);
    page_close(&pages[SIDE_OLD]);
    page_close(&pages[SIDE_NEW]);
}

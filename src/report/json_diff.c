#include "report/json_diff.h"

#include "analysis/changed_stacks.h"
#include "base/json_writer.h"
#include "report/words.h"

enum {
    LISTED_STACKS = 20
};

static const char *const side_names[SIDE_COUNT] = {"old", "new"};

static void put_place(struct json_writer *json, const char *key, const struct place *place)
{
    if (!place->heaviest) {
        json_put_null(json, key);
        return;
    }
    json_open(json, key, '{');
    json_put_number(json, "weight", place->weight);
    json_put_number(json, "live_bytes", place->tally.live_bytes);
    json_put_number(json, "live_blocks", place->tally.live_blocks);
    json_put_number(json, "allocations", place->tally.allocations);
    json_put_number(json, "stacks", place->paths);
    json_put_nonzero(json, "line", place->frame ? place->frame->line : 0);
    json_put_number(json, "site", place->heaviest->number);
    json_close(json, '}');
}

static void put_stacks(struct json_writer *json, struct stack_matcher *matcher,
                       const struct change *change)
{
    stack_changes stacks = stack_changes_of(matcher, change);

    json_open(json, "changed_stacks", '[');
    VECTOR_FOR_EACH(stack, &stacks) {
        if (!stack_change_amount(stack) || stack - stacks.items == LISTED_STACKS)
            break;
        json_open(json, NULL, '{');
        json_put_signed(json, "change", stack_change_amount(stack));
        for (enum side side = 0; side < SIDE_COUNT; side++)
            json_put_nonzero(json, side == SIDE_OLD ? "old_site" : "new_site",
                             stack->sites[side] ? stack->sites[side]->site->number : 0);
        json_close(json, '}');
    }
    json_close(json, ']');
    vector_free(&stacks);
}

static void put_change(struct json_writer *json, struct stack_matcher *matcher,
                       const struct change *change)
{
    static const struct profile_frame unknown;
    const struct place *place = &change->sides[change_side(change)];
    const struct profile_frame *frame = place->frame ?: &unknown;

    json_break_line(json);
    json_open(json, NULL, '{');
    json_put_string(json, "function", frame->function);
    json_put_string(json, "file", frame->file);
    json_put_string(json, "module", frame->module);
    json_put_string(json, "storage", storage_names[place->heaviest->storage]);
    json_put_signed(json, "change", change_amount(change));
    json_put_number(json, "error", change->error);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        put_place(json, side_names[side], &change->sides[side]);
    put_stacks(json, matcher, change);
    json_close(json, '}');
}

static void put_changes(struct json_writer *json, const struct diff *diff)
{
    struct stack_matcher matcher = stack_matcher_create(diff);

    json_put_string(json, "storage", words_for_storage(diff->request.storage));
    json_put_number(json, "grew", diff->gained);
    json_put_number(json, "shrank", diff->lost);
    json_open(json, "changes", '[');
    VECTOR_FOR_EACH(change, &diff->changes)
        put_change(json, &matcher, change);
    json_close(json, ']');
    stack_matcher_free(&matcher);
}

void json_write_diff(FILE *out, const struct named_diff *named,
                     const struct text_options *options __attribute__((unused)))
{
    AUTO_FREE struct json_writer *json = json_writer_create(out);
    const struct diff *diff = named->diff;

    json_open(json, NULL, '{');
    json_put_string(json, "format", "memtrace-diff");
    json_put_number(json, "version", 1);
    json_put_string(json, "weight", sort_key_names[diff->request.key]);
    json_put_string(json, "group", grouping_names[diff->request.grouping]);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        string_list warnings = words_for_warnings(diff->request.profiles[side], SIZE_MAX);

        json_open(json, side_names[side], '{');
        json_put_string(json, "file", named->names[side]);
        json_put_number(json, "total", diff->totals[side]);
        json_put_strings(json, "warnings", &warnings);
        json_close(json, '}');
        string_list_free(&warnings);
    }
    put_changes(json, diff);
    json_open(json, "beside", '[');
    VECTOR_FOR_EACH(other, &named->beside) {
        json_open(json, NULL, '{');
        put_changes(json, *other);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
    json_finish(json);
}

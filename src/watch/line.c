#include "dump/dump_parts.h"
#include "watch/watch.h"

static void put_frames(struct json_writer *json, const char *key,
                       const struct profile_frame *frames, const struct profile_stack *stack)
{
    if (!stack->frames) {
        json_put_null(json, key);
        return;
    }
    json_open(json, key, '[');
    for (size_t depth = 0; depth < stack->depth; depth++)
        dump_put_frame(json, &frames[stack->frames[depth]]);
    json_close(json, ']');
}

static void put_details(struct json_writer *json, const struct occurrence *occurrence)
{
    if (occurrence->kind == OCCURRENCE_ADAPT) {
        json_put_string(json, "what", occurrence->detail);
        json_put_string(json, "from", occurrence->labels.of[LABEL_ORIGIN]);
        json_put_string(json, "to", occurrence->to_origin);
    } else if (occurrence->kind == OCCURRENCE_LEAK) {
        json_put_string(json, "kind", occurrence->detail);
    } else if (occurrence->kind == OCCURRENCE_FINDING) {
        json_put_string(json, "kind", finding_kind_names[occurrence->finding]);
    }
}

char *match_line(const struct match *match)
{
    const struct occurrence *occurrence = match->occurrence;
    struct text_buffer buffer;
    AUTO_FREE struct json_writer *json = json_writer_create(text_buffer_open(&buffer));

    json_open(json, NULL, '{');
    json_put_string(json, "event", occurrence_names[occurrence->kind]);
    json_put_string(json, "watch", match->watch->text);
    json_put_number(json, "pid", match->pid);
    json_put_string(json, "comm", match->comm);
    json_put_nonzero(json, "thread", occurrence->tid);
    json_put_number(json, "time_ns", occurrence->time_ns);
    put_details(json, occurrence);
    json_put_nonzero(json, "block_id", occurrence->block_id);
    json_put_hex(json, "address", occurrence->address);
    json_put_number(json, "size", occurrence->size);
    json_put_string(json, "storage",
                    occurrence->allocated_at.value ? storage_names[occurrence->storage] : NULL);
    dump_put_labels(json, &occurrence->labels);
    put_frames(json, "stack", match->frames, &match->stack);
    json_put_bool(json, "stack_complete", match->stack.complete);
    if (occurrence->stack.value != occurrence->allocated_at.value)
        put_frames(json, "allocated_at", match->frames, &match->allocated_at);
    json_close(json, '}');
    json_finish(json);
    return text_buffer_close(&buffer);
}

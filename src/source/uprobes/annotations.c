/* Joins the records of a memtrace.h call, between which other threads' records may lie. */
#include <sys/param.h>

#include "capture/state.h"

enum {
    MAX_WAITING = 1024
};

static struct wire_annotation *waiting_for(struct capture *capture,
                                           const struct wire_header *header)
{
    VECTOR_FOR_EACH(waiting, &capture->annotations) {
        if (waiting->header.tid == header->tid)
            return waiting;
    }
    return NULL;
}

static size_t text_size(const char *text, enum text_state state)
{
    return state == TEXT_WHOLE || state == TEXT_CUT ? strnlen(text, ANNOTATION_TEXT_SIZE) + 1 : 0;
}

void annotations_keep(struct capture *capture, const struct wire_annotation *record)
{
    struct wire_annotation *kept = waiting_for(capture, &record->header);

    /* Only those whose second record was dropped pile up. */
    if (!kept) {
        capture->annotations.count %= MAX_WAITING;
        vector_reserve(&capture->annotations, capture->annotations.count + 1);
        kept = &capture->annotations.items[capture->annotations.count++];
    }
    memcpy(kept, record,
           offsetof(struct wire_annotation, texts) + record->second_text +
               text_size(record->texts + record->second_text, record->states[1]));
}

void annotations_send(struct capture *capture, struct process *process,
                      const struct wire_call *call, struct event event)
{
    struct wire_annotation *record = waiting_for(capture, &call->header);

    if (!record) {
        process_send(capture, process, (struct event){.kind = EVENT_DROPPED, .size = 1});
        return;
    }

    struct annotation annotation = {
        .call = record->call,
        .texts = {{record->states[0], record->texts},
                  {record->states[1], record->texts + record->second_text}},
    };

    memcpy(annotation.arguments, record->arguments, sizeof(annotation.arguments));
    event.annotation = &annotation;
    process_send(capture, process, event);
    if (record == vector_last(&capture->annotations))
        capture->annotations.count--;
    else
        vector_remove(&capture->annotations, record);
}

/* A batch takes one trap whatever is sampled, so its samples are drawn here. */
static bool is_passed_over(struct capture *capture, uint64_t size)
{
    struct sampler *sampler = &capture->batch_sampler;
    uint64_t interval = capture->options.sample_interval;

    if (!interval)
        return false;
    if (!sampler->left)
        sampler_start(sampler, capture->options.seed, 0, interval);
    if (sampler_skip(sampler, size))
        return true;
    sampler_draw(sampler, interval);
    return false;
}

void annotations_send_blocks(struct capture *capture, struct process *process,
                             const struct wire_blocks *record)
{
    struct event event = {.kind = record->count ? EVENT_BATCHED : EVENT_BATCH_CUT,
                          .tid = record->header.tid,
                          .is_held = record->header.flags & WIRE_AWAITED};

    if (!record->count)
        process_send(capture, process, event);
    for (size_t i = 0; i < record->count; i++) {
        event.address = record->blocks[i].address;
        event.size = record->blocks[i].size;
        if (!is_passed_over(capture, event.size))
            process_send(capture, process, event);
    }
}

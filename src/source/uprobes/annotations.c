#include "source/uprobes/annotations.h"

enum {
    MAX_WAITING = 1024
};

static struct wire_annotation *waiting_for(struct annotation_records *records, uint32_t tid)
{
    VECTOR_FOR_EACH(waiting, &records->waiting) {
        if (waiting->header.tid == tid)
            return waiting;
    }
    return NULL;
}

static size_t text_size(const char *text, enum text_state state)
{
    return state == TEXT_WHOLE || state == TEXT_CUT ? strnlen(text, ANNOTATION_TEXT_SIZE) + 1 : 0;
}

void annotation_records_keep(struct annotation_records *records,
                             const struct wire_annotation *record)
{
    struct wire_annotation *kept = waiting_for(records, record->header.tid);

    /* Only the records whose call was dropped pile up, so at the limit all of them can go. */
    if (!kept) {
        records->waiting.count %= MAX_WAITING;
        vector_reserve(&records->waiting, records->waiting.count + 1);
        kept = &records->waiting.items[records->waiting.count++];
    }
    memcpy(kept, record,
           offsetof(struct wire_annotation, texts) + record->second_text +
               text_size(record->texts + record->second_text, record->states[1]));
}

void annotation_records_send(struct annotation_records *records, void *process,
                             struct source_event call)
{
    struct wire_annotation *record = waiting_for(records, call.event.tid);

    if (!record) {
        call.event = (struct event){.kind = EVENT_DROPPED, .size = 1};
        records->host->event(process, &call);
        return;
    }

    struct annotation annotation = {
        .call = record->call,
        .texts = {{record->states[0], record->texts},
                  {record->states[1], record->texts + record->second_text}},
    };

    memcpy(annotation.arguments, record->arguments, sizeof(annotation.arguments));
    call.event.annotation = &annotation;
    records->host->event(process, &call);
    if (record == vector_last(&records->waiting))
        records->waiting.count--;
    else
        vector_remove(&records->waiting, record);
}

void annotation_records_send_blocks(struct annotation_records *records, void *process,
                                    const struct wire_blocks *record)
{
    struct source_event block = {
        .event = {.tid = record->header.tid, .is_held = record->header.flags & WIRE_AWAITED}};

    translation_send_blocks(records->host, process, &records->batches, block, record->blocks,
                            record->count);
}

void annotation_records_free(struct annotation_records *records)
{
    vector_free(&records->waiting);
}

#include "serve/subscribers.h"

#include <sys/param.h>

#include "base/budget.h"
#include "dump/stream.h"
#include "serve/response.h"

enum {
    MAX_SUBSCRIBERS = 16,
    PIECE_BYTES = 32 << 10,
};

struct subscriber {
    struct subscribers *owner;
    struct MHD_Connection *connection;
    struct stream_writer *writer; /* NULL for a page */
    char *unsent;
    size_t size;
    size_t sent;
    bool is_suspended;
    bool is_ending;
};

static ssize_t read_piece(void *context, uint64_t position __attribute__((unused)), char *piece,
                          size_t room)
{
    struct subscriber *subscriber = context;
    size_t size = MIN(room, subscriber->size - subscriber->sent);

    if (!size && subscriber->is_ending)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (size) {
        memcpy(piece, subscriber->unsent + subscriber->sent, size);
        subscriber->sent += size;
    } else {
        subscriber->is_suspended = true;
        MHD_suspend_connection(subscriber->connection);
    }
    return (ssize_t)size;
}

static void remove_subscriber(void *context)
{
    struct subscriber *subscriber = context;

    VECTOR_FOR_EACH(each, &subscriber->owner->list) {
        if (*each == subscriber)
            vector_remove(&subscriber->owner->list, each);
    }
    stream_writer_destroy(subscriber->writer);
    free(subscriber->unsent);
    free(subscriber);
}

/* What is written here goes behind all that the subscriber has not been sent yet. */
static FILE *begin_sending(const struct subscriber *subscriber, struct text_buffer *buffer)
{
    FILE *out = text_buffer_open(buffer);

    if (subscriber->unsent)
        fwrite(subscriber->unsent + subscriber->sent, 1, subscriber->size - subscriber->sent, out);
    return out;
}

static void wake(struct subscriber *subscriber)
{
    if (subscriber->is_suspended)
        MHD_resume_connection(subscriber->connection);
    subscriber->is_suspended = false;
}

static void finish_sending(struct subscriber *subscriber, struct text_buffer *buffer)
{
    free(subscriber->unsent);
    subscriber->unsent = text_buffer_close(buffer);
    subscriber->size = buffer->size;
    subscriber->sent = 0;
    wake(subscriber);
}

static void update_stream(struct subscriber *subscriber, const struct profile *profile)
{
    bool is_last = subscriber->owner->is_closing;
    struct text_buffer buffer;
    FILE *out = begin_sending(subscriber, &buffer);

    /* A client must not be what ends the recording, so near the memory limit its stream ends. */
    subscriber->is_ending = !budget_has_room_for_view() ||
                            !stream_write_update(subscriber->writer, out, profile) || is_last;
    if (is_last)
        stream_write_end(out);
    finish_sending(subscriber, &buffer);
}

/* A page ignores this comment. Only a write shows whether a waiting client is still there. */
static void poke_page(struct subscriber *subscriber)
{
    struct text_buffer buffer;

    fputs(":\n\n", begin_sending(subscriber, &buffer));
    finish_sending(subscriber, &buffer);
}

bool subscribers_are_full(const struct subscribers *subscribers)
{
    return subscribers->list.count >= MAX_SUBSCRIBERS;
}

struct MHD_Response *subscribers_add(struct subscribers *subscribers,
                                     struct MHD_Connection *connection,
                                     const struct profile *profile)
{
    struct subscriber *subscriber =
        vector_push(&subscribers->list, memory_zeroed(1, sizeof(struct subscriber)));
    struct MHD_Response *response = MHD_create_response_from_callback(
        MHD_SIZE_UNKNOWN, PIECE_BYTES, read_piece, subscriber, remove_subscriber);

    *subscriber = (struct subscriber){subscribers, connection,
                                      .writer = profile ? stream_writer_create() : NULL};
    if (profile)
        update_stream(subscriber, profile);
    else
        poke_page(subscriber);
    response_add_headers(response, "text/event-stream");
    return response;
}

void subscribers_update(struct subscribers *subscribers, struct pages *pages)
{
    const struct profile *profile = NULL;

    VECTOR_FOR_EACH(each, &subscribers->list) {
        bool is_last = subscribers->is_closing && (*each)->writer;

        if ((*each)->is_ending || (!is_last && (*each)->sent < (*each)->size))
            continue;
        if ((*each)->writer)
            update_stream(*each, profile = profile ?: pages_profile(pages));
        else
            poke_page(*each);
    }
}

bool subscribers_have_pages(const struct subscribers *subscribers)
{
    VECTOR_FOR_EACH(each, &subscribers->list) {
        if (!(*each)->writer)
            return true;
    }
    return false;
}

void subscribers_tell_pages(struct subscribers *subscribers, const char *event, const char *json)
{
    VECTOR_FOR_EACH(each, &subscribers->list) {
        struct text_buffer buffer;

        if ((*each)->writer)
            continue;

        FILE *out = begin_sending(*each, &buffer);

        fprintf(out, "event: %s\n", event);
        for (const char *line = json; *line; line += *line == '\n') {
            size_t length = strcspn(line, "\n");

            fputs("data: ", out);
            fwrite(line, 1, length, out);
            fputc('\n', out);
            line += length;
        }
        fputc('\n', out);
        finish_sending(*each, &buffer);
    }
}

void subscribers_dismiss(struct subscribers *subscribers)
{
    VECTOR_FOR_EACH(each, &subscribers->list) {
        (*each)->is_ending = true;
        wake(*each);
    }
}

size_t subscribers_backlog(const struct subscribers *subscribers, bool only_pages)
{
    size_t backlog = 0;

    VECTOR_FOR_EACH(each, &subscribers->list) {
        if (!only_pages || !(*each)->writer)
            backlog += (*each)->size - (*each)->sent + !(*each)->is_suspended;
    }
    return backlog;
}

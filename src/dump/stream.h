/*
 * The stream: the profiles of one run as server-sent events that hold only what has changed.
 * docs/serving.md describes the format.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"

#define STREAM_FORMAT "memtrace-stream"

enum {
    STREAM_VERSION = 1
};

/* Remembers what one client has been sent. */
struct stream_writer;

struct stream_writer *stream_writer_create(void);
void stream_writer_destroy(struct stream_writer *writer);

/* Returns false once it remembers too much, and the client should start afresh. */
bool stream_write_update(struct stream_writer *writer, FILE *out, const struct profile *profile);
void stream_write_end(FILE *out);

/* Outlasts a connection, so that frames keep their indexes from one to the next. */
struct stream_reader;

enum stream_news {
    STREAM_NOTHING,
    STREAM_UPDATED,
    STREAM_ENDED,
    STREAM_BROKEN,
};

struct stream_reader *stream_reader_create(void);
void stream_reader_destroy(struct stream_reader *reader);

/* Before each connection. */
void stream_reader_restart(struct stream_reader *reader);

/* `line` is without its newline. */
enum stream_news stream_read_line(struct stream_reader *reader, const char *line,
                                  struct error *error);

/* The profile as of the last update. It may outlive the reader. */
struct profile *stream_reader_profile(const struct stream_reader *reader);

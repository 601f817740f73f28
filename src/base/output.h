/*
 * Where a result goes: a file, which is replaced atomically, or a stream such as stdout, a pipe or
 * a device. A name that ends in .gz is compressed.
 */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/user.h"

struct output;

typedef void output_writer(FILE *out, const void *context);

/*
 * Checks now that `path` can be written, and leaves an existing file alone. "-" is stdout. A new
 * file will belong to `owner`, who may be NULL and must outlive the output.
 */
struct output *output_open(const char *path, const struct user *owner, struct error *error);
void output_destroy(struct output *output);

/* A file is replaced each time, and a stream is appended to. */
bool output_write(struct output *output, output_writer *writer, const void *context,
                  struct error *error);

/* Whatever its name. */
void output_compress(struct output *output);

bool output_is_stream(const struct output *output);
bool output_is_terminal(const struct output *output);
bool output_replaces(const struct output *output, const struct stat *file);
const char *output_path(const struct output *output);

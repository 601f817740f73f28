/*
 * The instructions of one file, as they are on disk. This is all that the code in arch/ gets to see
 * of a program or a library. Addresses are the file's own, before it is loaded anywhere.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

/* A part of the file that is loaded, as a rule an executable one. */
struct segment {
    uint64_t address;
    uint64_t file_offset;
    uint64_t size;
};

typedef VECTOR(struct segment) segment_list;
typedef VECTOR(uint8_t) byte_list;

/* It borrows both of its members. */
struct machine_code {
    int descriptor;
    const segment_list *segments;
};

/* NULL if the address is not code. */
const struct segment *machine_code_segment_at(struct machine_code code, uint64_t address);

/* Returns how many bytes it could read. It never reads past the end of the segment. */
size_t machine_code_read(struct machine_code code, uint64_t address, void *buffer, size_t size);

typedef void code_searcher(void *context, uint64_t address, const uint8_t *bytes, size_t size);

/* Hands over all of the code in large pieces, which overlap by 16 bytes. */
void machine_code_search(struct machine_code code, code_searcher *searcher, void *context);

/*
 * Reads ahead, so that decoding does not take a system call for each instruction. The caller sets
 * `code` and zeroes the rest.
 */
struct code_reader {
    struct machine_code code;
    uint64_t buffer_address;
    size_t buffer_size;
    uint8_t buffer[1024];
};

/*
 * The bytes at `address`, which last until the next call. `size` is set to their number, and is
 * less than `wanted` only where the code ends.
 */
const uint8_t *code_reader_peek(struct code_reader *reader, uint64_t address, size_t wanted,
                                size_t *size);

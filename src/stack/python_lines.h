/* Decodes the table by which a Python code object maps its instructions to lines. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct python_lines {
    unsigned minor; /* of the version, which decides the table's format */
    uint32_t first_line;
    const uint8_t *table; /* it is the target's, and may be cut or hold anything */
    size_t size;
};

/* `offset` is in bytes, and negative before the first instruction. Returns 0 if there is no line. */
uint32_t python_lines_find(const struct python_lines *lines, int64_t offset);

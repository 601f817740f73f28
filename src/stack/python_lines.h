/* Decodes the table by which a Python code object maps its instructions to lines. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct python_line {
    uint32_t start; /* the offset of its first instruction, in bytes */
    uint32_t line;  /* 0 for none */
};

/* In order of offset. It starts at 0, and ends with no line where the table ends. */
typedef VECTOR(struct python_line) python_lines;

/* The minor version decides the format. The table may be cut, or hold anything. */
python_lines python_lines_decode(unsigned minor, uint32_t first_line, const uint8_t *table,
                                 size_t size);

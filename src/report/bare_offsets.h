/*
 * Which frames without a function's name a page has printed. Frames reach a page in many forms, in
 * lists, trees and sentences, so they are recognized in its text.
 */
#pragma once

#include "analysis/folding.h"

struct bare_frame {
    uint64_t offset;
    uint32_t index;
    bool is_printed;
};

struct bare_offsets {
    const struct profile *profile;
    VECTOR(struct bare_frame) frames; /* by offset */
    frame_indexes printed;            /* in the order of the page */
    size_t lines;                     /* of the page so far, which tell whether advice still fits */
};

struct bare_offsets bare_offsets_start(const struct profile *profile);
void bare_offsets_read(struct bare_offsets *bare, const char *text);
void bare_offsets_free(struct bare_offsets *bare);

/*
 * report/ turns a profile, or the difference of two, into something to read: text, a page, metrics
 * or another tool's format. It only encodes what analysis/ has worked out.
 *
 * formats.h finds a writer by its name. The text_ files print the sections of the text report, the
 * html_ files write the data that src/page/ draws, and the files of words have the phrases that
 * several views use. This header has what all writers have in common.
 */
#pragma once

#include <stdio.h>

#include "analysis/conditions.h"
#include "analysis/diff.h"
#include "analysis/grouping.h"

/* Says what would name the frames that a report has printed as bare offsets, in a few lines. */
struct name_adviser {
    string_list (*advise)(const void *context, const struct profile *profile,
                          const frame_indexes *printed); /* may be NULL */
    const void *context;
};

struct text_options {
    size_t top; /* entries in each list; 0 fits them to one screen */
    enum sort_key sort;
    enum grouping grouping;
    enum storage storage; /* of the main lists */
    struct folding_options folding;
    struct conditions conditions; /* whatever fails one comes first */
    bool is_quiet;                /* and nothing but warnings comes after */
    bool colour;
    bool unicode;
    bool is_live; /* the page is served, and follows the run */
    size_t width;
    struct name_adviser names;
    struct bare_offsets *bare; /* reads all that a page prints; the text report sets it */
};

struct named_diff {
    const struct diff *diff;
    const char *names[SIDE_COUNT];
    diff_list beside; /* those of the other storage classes that have changed */
};

typedef void profile_writer(FILE *out, const struct profile *profile,
                            const struct text_options *options);
typedef void diff_writer(FILE *out, const struct named_diff *diff,
                         const struct text_options *options);

/* Names blocks by the C++ vtable that their first word points to. It starts zeroed but for three.
 */
#pragma once

#include "scan/scan.h"

struct typing {
    struct scan *scan;
    const struct scan_plan *plan;
    const struct memory_reader *reader;
    struct word_map candidates;
    struct word_map counts;
};

void typing_note(struct typing *typing, uint32_t block, uint64_t first_word);
void typing_free(struct typing *typing);

/* What C++ vtables tell about blocks: their class, and where their other base classes start. */
#pragma once

#include "scan/scan.h"

/* The caller sets scan, plan and reader, and zeroes the rest. */
struct typing {
    struct scan *scan;
    const struct scan_plan *plan;
    const struct memory_reader *reader;
    WORD_MAP(struct word_entry) candidates;
    WORD_MAP(struct word_entry) counts;
    WORD_MAP(struct word_entry) bases;
};

/* If `pointer` leads to a vtable, fills in the type, whose name the caller then frees. */
bool type_identify(const struct memory_reader *reader, const span_list *modules, uint64_t pointer,
                   struct scan_type *type);

void typing_note(struct typing *typing, uint32_t block, uint64_t first_word);
/* Whether a base class starts at `address`, which lies inside the block. */
bool typing_is_base(struct typing *typing, uint32_t block, uint64_t address);
void typing_free(struct typing *typing);

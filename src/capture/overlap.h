/*
 * While a process moves to the gate, its probes and the gate both see most calls. BPF leaves out an
 * allocation or an annotation that the gate has, since it can tell. A free is seen by whichever
 * comes first in the function, and neither knows of the other, so those are paired here.
 */
#pragma once

#include "base/word_map.h"
#include "source/host.h"

/* It starts zeroed. */
struct overlap {
    bool is_over;            /* every call passes the gate now */
    word_set unsure_threads; /* that may be in a call which the gate has missed */
    WORD_MAP(struct unpaired_release) releases; /* by address */
};

/* Returns whether the event counts. */
bool overlap_admit(struct overlap *overlap, const struct source_event *sent, bool has_probed_heap);
/* Unless probes of the heap still count, only the frees that the gate is yet to see are kept. */
void overlap_end(struct overlap *overlap, bool has_probed_heap);
void overlap_destroy(struct overlap *overlap);

/*
 * The lines of a perf map, found by address. Lines are only added, so an address can have several,
 * and the newest counts. A zeroed struct has none.
 */
#pragma once

#include "base/owners.h"
#include "base/span.h"
#include "base/word_map.h"

struct code_label {
    struct span code;
    size_t text; /* where it begins in `texts`. It is empty for code that is known to be gone. */
};

/* A label's place in the chain of one granule of addresses. Both count from 1. */
struct label_link {
    uint32_t label;
    uint32_t older;
};

struct label_chain {
    uint64_t key;
    uint32_t newest;
};

struct code_labels {
    VECTOR(struct code_label) labels;
    VECTOR(char) texts;
    VECTOR(struct label_link) links;
    WORD_MAP(struct label_chain) chains;
    struct owners owners;
};

/* What the labels say of one address. */
struct label_match {
    const char *text; /* the newest, or NULL. It lasts until a label is added. */
    struct span code;
    size_t index;
    const char *older_text; /* the one that it has replaced, or NULL */
};

/* Returns false at the limit. */
bool code_labels_add(struct code_labels *labels, struct span code, const char *text);
/* Looks only at the labels from index `first` on. */
struct label_match code_labels_find(const struct code_labels *labels, uint64_t address,
                                    size_t first);
/* A copy that shares its memory until either is changed. */
struct code_labels code_labels_share(struct code_labels *labels);
/* Leaves it zeroed. */
void code_labels_free(struct code_labels *labels);

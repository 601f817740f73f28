/* The labels of one run, each stored once. Its strings never move. A zeroed store is empty. */
#pragma once

#include "base/interner.h"
#include "model/labels.h"

/* Kept apart, so that a flood of tags leaves room for pools and scopes. */
enum label_family {
    FAMILY_NAMES,
    FAMILY_TAGS,
    FAMILY_COUNT,
};

/* Zero is no label at all. */
struct labels_id {
    uint32_t value;
};

struct label_store {
    struct interner families[FAMILY_COUNT];
    struct interner sets;
};

/* NULL if the text is new and its family has `limit` members. */
const char *label_store_text(struct label_store *store, enum label_family family, const char *text,
                             size_t limit);

struct labels_id label_store_add(struct label_store *store, const struct labels *labels);
struct labels label_store_get(const struct label_store *store, struct labels_id id);
void label_store_free(struct label_store *store);

#include "ledger/heap/label_store.h"

#include <string.h>

#include "base/text.h"

static bool is_utf8(const char *text)
{
    uint32_t character;

    for (size_t length; *text; text += length) {
        length = text_decode(text, &character);
        if (!length)
            return false;
    }
    return true;
}

/* Names are keys in the dump, so two that differ in stray bytes must still differ there. */
const char *label_store_text(struct label_store *store, enum label_family family, const char *text,
                             size_t limit)
{
    struct interner *texts = &store->families[family];
    AUTO_FREE char *spelled = is_utf8(text) ? NULL : text_printable(text);
    const char *name = spelled ?: text;

    if (interner_count(texts) >= limit &&
        interner_find(texts, name, strlen(name) + 1) == INTERNER_ABSENT)
        return NULL;
    return interner_string(texts, name);
}

struct labels_id label_store_add(struct label_store *store, const struct labels *labels)
{
    static const struct labels none;

    if (memcmp(labels, &none, sizeof(none)) == 0)
        return (struct labels_id){0};
    return (struct labels_id){interner_add(&store->sets, labels, sizeof(*labels)) + 1};
}

struct labels label_store_get(const struct label_store *store, struct labels_id id)
{
    struct labels labels = {0};

    if (id.value)
        memcpy(&labels, interner_entry(&store->sets, id.value - 1)->bytes, sizeof(labels));
    return labels;
}

void label_store_free(struct label_store *store)
{
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        interner_free(&store->families[i]);
    interner_free(&store->sets);
}

#include "stack/code_labels.h"

enum {
    GRANULE_BYTES = 2048,
    MAX_GRANULES = 256, /* a larger label goes into one chain for all such */
    WIDE_CHAIN = 1,
    MAX_LINKS = 1 << 22,
    MAX_STEPS = 1024, /* along a chain; labels that lie deeper are not found */
};

static uint64_t chain_of(uint64_t address)
{
    return address / GRANULE_BYTES + WIDE_CHAIN + 1;
}

static void make_own(struct code_labels *labels)
{
    if (!owners_leave(&labels->owners))
        return;

    struct code_labels own = {.chains = word_map_copy(&labels->chains)};

    vector_append(&own.labels, labels->labels.items, labels->labels.count);
    vector_append(&own.texts, labels->texts.items, labels->texts.count);
    vector_append(&own.links, labels->links.items, labels->links.count);
    *labels = own;
}

bool code_labels_add(struct code_labels *labels, struct span code, const char *text)
{
    uint64_t first = chain_of(code.start);
    uint64_t last = chain_of(code.end - 1);

    if (last - first >= MAX_GRANULES)
        first = last = WIDE_CHAIN;
    if (labels->links.count + last - first >= MAX_LINKS)
        return false;
    make_own(labels);
    vector_push(&labels->labels, (struct code_label){code, labels->texts.count});
    vector_append(&labels->texts, text, strlen(text) + 1);
    for (uint64_t key = first; key <= last; key++) {
        struct label_chain *chain = word_map_obtain(&labels->chains, key);

        vector_push(&labels->links,
                    (struct label_link){(uint32_t)labels->labels.count, chain->newest});
        chain->newest = (uint32_t)labels->links.count;
    }
    return true;
}

static struct label_link link_at(const struct code_labels *labels, uint32_t number)
{
    return number ? labels->links.items[number - 1] : (struct label_link){0};
}

static struct label_link newest_link(const struct code_labels *labels, uint64_t key)
{
    const struct label_chain *chain = word_map_find(&labels->chains, key);

    return link_at(labels, chain ? chain->newest : 0);
}

struct label_match code_labels_find(const struct code_labels *labels, uint64_t address,
                                    size_t first)
{
    struct label_link narrow = newest_link(labels, chain_of(address));
    struct label_link wide = newest_link(labels, WIDE_CHAIN);
    struct label_match match = {0};

    for (int step = 0; step < MAX_STEPS && !match.older_text; step++) {
        struct label_link *newer = narrow.label > wide.label ? &narrow : &wide;

        if (newer->label <= first)
            break;

        size_t index = newer->label - 1;
        const struct code_label *label = &labels->labels.items[index];
        const char *text = labels->texts.items + label->text;

        *newer = link_at(labels, newer->older);
        if (!span_holds(label->code, address))
            continue;
        if (!*text)
            break;
        if (!match.text)
            match = (struct label_match){text, label->code, index, NULL};
        else if (strcmp(text, match.text) != 0)
            match.older_text = text;
    }
    return match;
}

struct code_labels code_labels_share(struct code_labels *labels)
{
    owners_add(&labels->owners);
    return *labels;
}

void code_labels_free(struct code_labels *labels)
{
    if (!owners_leave(&labels->owners)) {
        vector_free(&labels->labels);
        vector_free(&labels->texts);
        vector_free(&labels->links);
        word_map_free(&labels->chains);
    }
    *labels = (struct code_labels){0};
}

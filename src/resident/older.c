#include "resident/older.h"

#include <sys/param.h>

#include "scan/types.h"

enum {
    MAX_VTABLES = 1 << 16, /* the first words that are looked into; most are something else */
    TYPE_BITS = 17,
};

struct older_index {
    uint64_t key;
    uint64_t index;
};

static uint32_t type_of(struct older_sorter *sorter, uint64_t word)
{
    const span_list *modules = sorter->modules;

    if (word % 8 || !modules->count || word < modules->items[0].start ||
        !span_list_holds(modules, word))
        return 0;

    struct older_index *known = word_map_find(&sorter->vtables, word);
    struct scan_type type;

    if (known || word_map_count(&sorter->vtables) >= MAX_VTABLES)
        return known ? (uint32_t)known->index : 0;
    known = word_map_obtain(&sorter->vtables, word);
    if (type_identify(sorter->reader, modules, word, &type)) {
        vector_push(&sorter->older->types, type);
        known->index = sorter->older->types.count;
    }
    return (uint32_t)known->index;
}

static uint64_t key_of(uint64_t size, uint32_t type)
{
    return size / 8 << TYPE_BITS | type;
}

static uint32_t add_class(struct older_sorter *sorter, uint64_t size, uint32_t type)
{
    struct older *older = sorter->older;

    if (older->classes.count >= OLDER_MAX_CLASSES) {
        older->reached_limit = true;
        size = size_class_limit(size_class_of(size));
        type = 0;
    }

    struct older_index *known = word_map_obtain(&sorter->classes, key_of(size, type));

    if (!known->index) {
        vector_push(&older->classes, (struct older_class){size, type, .pinned_bytes = 0});
        known->index = older->classes.count;
    }
    return (uint32_t)known->index - 1;
}

uint32_t older_add(struct older_sorter *sorter, uint64_t size, uint64_t first_word)
{
    uint32_t type = type_of(sorter, first_word);
    const struct older_index *known = word_map_find(&sorter->classes, key_of(size, type));
    uint32_t index = known ? (uint32_t)known->index - 1 : add_class(sorter, size, type);

    amount_add(&sorter->older->classes.items[index].amount, (struct amount){1, size});
    return index;
}

void older_sorter_free(struct older_sorter *sorter)
{
    word_map_free(&sorter->classes);
    word_map_free(&sorter->vtables);
}

static uint64_t lasting_key(const struct older *older, const struct older_class *class)
{
    return word_hash(class->type ? older->types.items[class->type - 1].vtable : 0) ^ class->size;
}

void older_bound(struct older *older, const struct older *before)
{
    WORD_MAP(struct older_index) counts = {0};

    if (!before->is_known || before->reached_limit || older->reached_limit)
        return;
    VECTOR_FOR_EACH(class, &before->classes)
        word_map_obtain(&counts, lasting_key(before, class))->index = class->amount.blocks;
    VECTOR_FOR_EACH(class, &older->classes) {
        const struct older_index *count = word_map_find(&counts, lasting_key(older, class));
        uint64_t blocks = MIN(class->amount.blocks, count ? count->index : 0);

        class->amount = (struct amount){blocks, blocks * class->size};
    }
    word_map_free(&counts);
}

void older_free(struct older *older)
{
    VECTOR_FOR_EACH(type, &older->types)
        free(type->mangled);
    vector_free(&older->types);
    vector_free(&older->classes);
    *older = (struct older){0};
}

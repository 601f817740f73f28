#include "trace/object_types.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/word_map.h"
#include "proc/procfs.h"

enum {
    SPECIMENS_PER_STEP = 512,
    MAX_NAME_BYTES = 128,
    /* The collector's links lie before an object, and before those its dict and weak references. */
    PREFIX_WORDS = 2,
    HEAD_WORDS = 3 * PREFIX_WORDS,
    HAS_LINKS = 1 << 14,
    HAS_MANAGED_PARTS = 1 << 3 | 1 << 4,
    MANY_REFERENCES = 1 << 22,
};

/* The start of a type object, which is the same in each version that memtrace knows. */
struct type_object {
    uint64_t references;
    uint64_t type;
    uint64_t length;
    uint64_t name;
    uint64_t basic_size;
    uint64_t others[16];
    uint64_t flags;
};

struct known_type {
    uint64_t address;
    char *name; /* NULL if no type lies there */
    size_t prefix_words;
};

struct reading {
    int memory;
    WORD_MAP(struct known_type) types;
};

static bool read_memory(const struct reading *reading, uint64_t address, void *copy, size_t size)
{
    return pread(reading->memory, copy, size, (off_t)address) == (ssize_t)size;
}

/* A type's type is `type` or a class derived from that, and only `type` is its own type. */
static bool is_type(const struct reading *reading, uint64_t its_type)
{
    for (int step = 0; step < 3; step++) {
        uint64_t next;

        if (!read_memory(reading, its_type + offsetof(struct type_object, type), &next, 8))
            return false;
        if (next == its_type)
            return true;
        its_type = next;
    }
    return false;
}

static const struct known_type *find_type(struct reading *reading, uint64_t address)
{
    struct known_type *known = word_map_find(&reading->types, address);
    struct type_object type;
    char name[MAX_NAME_BYTES] = "";

    if (known)
        return known;
    known = word_map_obtain(&reading->types, address);
    if (read_memory(reading, address, &type, sizeof(type)) && is_type(reading, type.type) &&
        pread(reading->memory, name, sizeof(name) - 1, (off_t)type.name) > 0 && *name) {
        known->name = string_copy(name);
        known->prefix_words = (type.flags & HAS_LINKS ? PREFIX_WORDS : 0) +
                              (type.flags & HAS_MANAGED_PARTS ? PREFIX_WORDS : 0);
    }
    return known;
}

/* This tells an object from an array of pointers that happens to hold a type. */
static bool is_reference_count(uint64_t word)
{
    return (uint32_t)word - 1 < MANY_REFERENCES && !(uint16_t)(word >> 32);
}

/* The table of a small dict is no object, but Python reuses it as it does the dict. */
static bool is_table_of_dict(const uint64_t *words, uint64_t size)
{
    enum {
        BYTES_BEFORE_3_11 = 168,
        SLOTS = 8,
        BYTES = 120,
        EIGHT_SLOTS_FOR_STRINGS = 0x010303,
    };

    return words[0] == 1 &&
           (size == BYTES_BEFORE_3_11
                ? words[1] == SLOTS
                : size == BYTES && words[1] % (1 << 24) == EIGHT_SLOTS_FOR_STRINGS);
}

static char *read_type(struct reading *reading, const struct any_block *block)
{
    uint64_t words[HEAD_WORDS] = {0};

    read_memory(reading, block->address, words, MIN(block->size, sizeof(words)));
    if (is_table_of_dict(words, block->size))
        return string_copy("dict");
    for (size_t at = 0; at < HEAD_WORDS; at += PREFIX_WORDS) {
        const struct known_type *type =
            is_reference_count(words[at]) && words[at + 1] && words[at + 1] % 8 == 0
                ? find_type(reading, words[at + 1])
                : NULL;

        if (type && type->name && type->prefix_words == at)
            return string_copy(type->name);
    }
    return NULL;
}

static void read_specimens(struct object_types *types, const any_block_list *blocks, uint32_t tid)
{
    struct reading reading = {proc_open(tid, "mem", O_RDONLY), .types = {{0}}};

    VECTOR_FOR_EACH(block, blocks) {
        if (reading.memory >= 0)
            vector_push(&types->specimens, (struct specimen){*block, read_type(&reading, block)});
    }
    WORD_MAP_FOR_EACH(known, &reading.types)
        free(known->name);
    word_map_free(&reading.types);
    cleanup_descriptor(&reading.memory);
}

void object_types_step(struct object_types *types, struct ledger *ledger, uint32_t tid)
{
    VECTOR_FOR_EACH(specimen, &types->specimens)
        ledger_note_type(ledger, &specimen->block, specimen->type);
    object_types_free(types);

    any_block_list blocks = ledger_choose_specimens(ledger, &types->cursor, SPECIMENS_PER_STEP);
    if (blocks.count)
        read_specimens(types, &blocks, tid);
    vector_free(&blocks);
}

void object_types_free(struct object_types *types)
{
    VECTOR_FOR_EACH(specimen, &types->specimens)
        free(specimen->type);
    vector_free(&types->specimens);
}

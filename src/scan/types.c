#include "scan/types.h"

enum {
    MAX_CANDIDATES = 1 << 18,
    MAX_NAME_BYTES = 2048,
    NAME_PIECE = 64,
};

struct word_entry {
    uint64_t key;
    uint64_t value;
};

static char *read_name(const struct memory_reader *reader, uint64_t address)
{
    char name[MAX_NAME_BYTES];

    /* In aligned pieces, so that none reaches into a page that is not there. */
    for (size_t length = 0, piece; length + NAME_PIECE <= sizeof(name); length += piece) {
        piece = NAME_PIECE - (address + length) % NAME_PIECE;
        if (!reader->peek(reader->context, address + length, name + length, piece))
            break;
        if (memchr(name + length, '\0', piece))
            return string_copy(name + (name[0] == '*'));
    }
    return NULL;
}

/* In the Itanium ABI a vtable pointer follows the offset to the object's top, and its type_info. */
bool type_identify(const struct memory_reader *reader, const span_list *modules, uint64_t pointer,
                   struct scan_type *type)
{
    uint64_t header[3];
    uint64_t info[2];

    *type = (struct scan_type){.vtable = pointer};
    if (!reader->peek(reader->context, pointer - 16, header, sizeof(header)) || header[0] != 0 ||
        !span_list_holds(modules, header[2]))
        return false;
    if (span_list_holds(modules, header[1]) &&
        reader->peek(reader->context, header[1], info, sizeof(info)) &&
        span_list_holds(modules, info[0]) && span_list_holds(modules, info[1]))
        type->mangled = read_name(reader, info[1]);
    /* Without RTTI the vtable's symbol may still tell. */
    return type->mangled || header[1] == 0;
}

static uint32_t identify(struct typing *typing, uint64_t pointer)
{
    struct scan_type type;

    if (!type_identify(typing->reader, &typing->plan->modules, pointer, &type))
        return 0;
    vector_push(&typing->scan->types, type);
    return (uint32_t)typing->scan->types.count;
}

void typing_note(struct typing *typing, uint32_t block, uint64_t first_word)
{
    struct heap_graph *graph = typing->scan->graph;

    if (first_word % 8 || !span_list_holds(&typing->plan->modules, first_word))
        return;

    struct word_entry *known = word_map_find(&typing->candidates, first_word);
    if (!known && word_map_count(&typing->candidates) < MAX_CANDIDATES) {
        known = word_map_obtain(&typing->candidates, first_word);
        known->value = identify(typing, first_word);
    }
    if (!known || !known->value)
        return;

    uint32_t type = (uint32_t)known->value;
    struct site_scan *site = scan_site(typing->scan, graph->blocks.items[block].site);
    struct word_entry *count = word_map_obtain(&typing->counts, (uint64_t)site->site << 32 | type);
    if (++count->value > site->type_blocks) {
        site->type = type;
        site->type_blocks = count->value;
    }
    if (graph->types)
        graph->types[block] = type;
}

/* The vtable of each base class says how far that lies from the start of the whole object. */
static bool has_vtable_at(struct typing *typing, const struct listed_block *block, uint64_t offset)
{
    const struct memory_reader *reader = typing->reader;
    uint64_t key = ((uint64_t)block->site + 1) << 32 | offset;
    struct word_entry *known = word_map_find(&typing->bases, key);
    uint64_t vtable;
    uint64_t to_top;

    if (known || word_map_count(&typing->bases) >= MAX_CANDIDATES)
        return known && known->value;
    known = word_map_obtain(&typing->bases, key);
    known->value =
        reader->peek(reader->context, (uint64_t)block->address + offset, &vtable, sizeof(vtable)) &&
        span_list_holds(&typing->plan->modules, vtable) &&
        reader->peek(reader->context, vtable - 16, &to_top, sizeof(to_top)) && to_top == -offset;
    return known->value;
}

/* The blocks of a site have one layout, so one of them is read for all. */
bool typing_is_base(struct typing *typing, uint32_t block, uint64_t address)
{
    const struct listed_block *listed = &typing->scan->graph->blocks.items[block];
    uint64_t offset = address - (uint64_t)listed->address;

    return offset % 8 == 0 && offset <= UINT32_MAX && has_vtable_at(typing, listed, 0) &&
           has_vtable_at(typing, listed, offset);
}

void typing_free(struct typing *typing)
{
    word_map_free(&typing->bases);
    word_map_free(&typing->candidates);
    word_map_free(&typing->counts);
}

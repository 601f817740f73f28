#include "object/dwarf_index.h"

#include <dwarf.h>

#include "base/word_map.h"
#include "object/demangle.h"
#include "object/dwarf_reference.h"

/* Corrupt DWARF can nest without end. */
enum {
    MAX_NESTING = 256,
    MAX_RANGES = 1 << 24, /* in all, since any number of entries can share one long list */
    MAX_SCOPE_NAME = 4096,
};

struct code_range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
};

typedef VECTOR(struct code_range) code_ranges;

/* Keyed by the address of a DIE's data, which is unique across files. */
struct unit {
    uint64_t key;
    code_ranges functions;
};

struct enclosing_scope {
    uint64_t key;
    const char *name;
};

struct dwarf_index {
    struct split_units *split;
    struct interner *strings;
    size_t ranges_read;
    code_ranges unit_ranges;
    WORD_MAP(struct unit) units;
    /* For the functions that have no mangled name to tell their scope. */
    WORD_MAP(struct enclosing_scope) scopes;
};

static void add_ranges(struct dwarf_index *index, code_ranges *ranges, Dwarf_Die *die)
{
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    ptrdiff_t offset = 0;

    while (index->ranges_read < MAX_RANGES &&
           (offset = dwarf_ranges(die, offset, &base, &start, &end)) > 0) {
        index->ranges_read++;
        /* The linker moves code that it has discarded to 0 or 1. */
        if (start > 1 && start < end)
            vector_push(ranges, (struct code_range){start, end, *die});
    }
}

static int compare_ranges(const void *left, const void *right)
{
    return ORDER(((const struct code_range *)left)->start,
                 ((const struct code_range *)right)->start);
}

static bool find_range(const code_ranges *ranges, uint64_t address, Dwarf_Die *die)
{
    const struct code_range *range = vector_floor(ranges, start, address);

    if (!range || address >= range->end)
        return false;
    *die = range->die;
    return true;
}

static const char *plain_name(const Dwarf_Die *die)
{
    return dwarf_reference_string(*die, DW_AT_name);
}

static const char *mangled_name(const Dwarf_Die *die)
{
    return dwarf_reference_string(*die, DW_AT_linkage_name)
               ?: dwarf_reference_string(*die, DW_AT_MIPS_linkage_name);
}

static const char *qualify(struct dwarf_index *index, const char *scope, const char *name)
{
    if (!scope || !name || strlen(scope) > MAX_SCOPE_NAME)
        return interner_string(index->strings, name);

    AUTO_FREE char *qualified = string_format("%s::%s", scope, name);
    return interner_string(index->strings, qualified);
}

static void index_children(struct dwarf_index *index, Dwarf_Die *parent, const char *scope,
                           int depth, code_ranges *functions)
{
    Dwarf_Die die;

    if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        const char *inner = scope;

        if (tag == DW_TAG_subprogram) {
            add_ranges(index, functions, &die);
            if (scope && !dwarf_hasattr(&die, DW_AT_linkage_name)) {
                struct enclosing_scope *entry =
                    word_map_obtain(&index->scopes, (uintptr_t)die.addr);

                entry->name = scope;
            }
        } else if (tag == DW_TAG_namespace) {
            inner = qualify(index, scope, plain_name(&die) ?: "(anonymous namespace)");
        } else if (tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
                   tag == DW_TAG_union_type) {
            inner = qualify(index, scope, plain_name(&die) ?: "{unnamed}");
        } else if (tag != DW_TAG_lexical_block && tag != DW_TAG_module &&
                   tag != DW_TAG_enumeration_type) {
            continue;
        }
        index_children(index, &die, inner, depth + 1, functions);
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* Indexes the unit on first use. The result lasts until the next call. */
static const code_ranges *unit_functions(struct dwarf_index *index, Dwarf_Die *root)
{
    uint32_t known_count = word_map_count(&index->units);
    struct unit *unit = word_map_obtain(&index->units, (uintptr_t)root->addr);

    if (word_map_count(&index->units) > known_count) {
        index_children(index, root, NULL, 0, &unit->functions);
        vector_sort(&unit->functions, compare_ranges);
    }
    return &unit->functions;
}

static const char *function_name(struct dwarf_index *index, Dwarf_Die die)
{
    const char *mangled = mangled_name(&die);
    const char *name = plain_name(&die);
    Dwarf_Die root;

    /* In C a linkage name is an assembler alias, such as __GI___strdup. */
    if (mangled && (!name || (mangled[0] == '_' && (mangled[1] == 'Z' || mangled[1] == 'R')))) {
        AUTO_FREE char *demangled = demangle_symbol(mangled);

        return interner_string(index->strings, demangled);
    }
    die = dwarf_reference_declaration(die);
    if (dwarf_diecu(&die, &root, NULL, NULL))
        unit_functions(index, &root);

    const struct enclosing_scope *scope = word_map_find(&index->scopes, (uintptr_t)die.addr);
    return qualify(index, scope ? scope->name : NULL, name);
}

static const char *source_path(struct dwarf_index *index, Dwarf_Die *root, const char *name)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr_integrate(root, DW_AT_comp_dir, &attribute));

    if (!name)
        return NULL;
    /* libdw has already joined a relative folder to the name. */
    bool join = name[0] != '/' && folder && folder[0] == '/';
    AUTO_FREE char *path = string_format("%s%s%s", join ? folder : "", join ? "/" : "", name);
    for (char *dot; (dot = strstr(path, "/./"));)
        memmove(dot, dot + 2, strlen(dot + 2) + 1);
    return interner_string(index->strings, path);
}

static struct source_frame line_at(struct dwarf_index *index, Dwarf_Die *root, uint64_t address)
{
    Dwarf_Line *line = dwarf_getsrc_die(root, address);
    int number = 0;

    if (!line || dwarf_lineno(line, &number) != 0)
        return (struct source_frame){0};
    return (struct source_frame){.file = source_path(index, root, dwarf_linesrc(line, NULL, NULL)),
                                 .line = number > 0 ? (uint32_t)number : 0};
}

static struct source_frame call_site(struct dwarf_index *index, Dwarf_Die *root, Dwarf_Die *call)
{
    struct source_frame frame = {0};
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word value;

    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &value) == 0 &&
        dwarf_getsrcfiles(root, &files, NULL) == 0)
        frame.file = source_path(index, root, dwarf_filesrc(files, value, NULL, NULL));
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &value) == 0)
        frame.line = (uint32_t)value;
    return frame;
}

/* Finds the inlined call directly within `scope` that covers the address. */
static bool find_inlined(Dwarf_Die *scope, uint64_t address, int depth, Dwarf_Die *call)
{
    Dwarf_Die die;

    if (depth > MAX_NESTING || dwarf_child(scope, &die) != 0)
        return false;
    do {
        int tag = dwarf_tag(&die);

        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
            *call = die;
            return true;
        }
        if ((tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
            find_inlined(&die, address, depth + 1, call))
            return true;
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

void dwarf_index_resolve(struct dwarf_index *index, uint64_t address, source_frames *frames)
{
    Dwarf_Die chain[MAX_NESTING];
    Dwarf_Die root;
    size_t depth = 0;

    if (!find_range(&index->unit_ranges, address, &root))
        return;

    /* With -gsplit-dwarf the lines are here and the functions are in another file. */
    Dwarf_Die whole = split_units_complete(index->split, &root);
    if (find_range(unit_functions(index, &whole), address, &chain[0])) {
        for (depth = 1; depth < MAX_NESTING; depth++) {
            if (!find_inlined(&chain[depth - 1], address, 0, &chain[depth]))
                break;
        }
    }

    struct source_frame frame = line_at(index, &root, address);
    for (; depth > 1; depth--) {
        frame.function = function_name(index, chain[depth - 1]);
        frame.inlined = true;
        vector_push(frames, frame);
        frame = call_site(index, &root, &chain[depth - 1]);
    }
    if (depth)
        frame.function = function_name(index, chain[0]);
    vector_push(frames, frame);
}

struct dwarf_index *dwarf_index_create(Dwarf *dwarf, struct split_units *split,
                                       struct interner *strings)
{
    struct dwarf_index *index = memory_zeroed(1, sizeof(*index));
    Dwarf_CU *unit = NULL;
    Dwarf_Die root;

    index->split = split;
    index->strings = strings;
    while (dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0) {
        if (root.addr)
            add_ranges(index, &index->unit_ranges, &root);
    }
    vector_sort(&index->unit_ranges, compare_ranges);
    return index;
}

void dwarf_index_destroy(struct dwarf_index *index)
{
    if (!index)
        return;
    WORD_MAP_FOR_EACH(unit, &index->units)
        vector_free(&unit->functions);
    word_map_free(&index->units);
    word_map_free(&index->scopes);
    vector_free(&index->unit_ranges);
    free(index);
}

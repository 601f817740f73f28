#include "object/dwarf_package.h"

#include <errno.h>

#include "object/elf_allowance.h"
#include "object/elf_content.h"
#include "object/elf_file.h"
#include "object/elf_image.h"
#include "object/elf_size.h"

/* Names need no other sections. The lines are with the skeleton. */
enum part {
    PART_INFO,
    PART_ABBREVIATIONS,
    PART_RANGES,
    PART_STRING_OFFSETS,
    PART_STRINGS, /* shared by all units */
    PART_INDEX,
    PART_COUNT
};

static const struct {
    const char *name;
    uint32_t column_id; /* DW_SECT_*, for the parts that are divided among the units */
} part_table[PART_COUNT] = {
    [PART_INFO] = {".debug_info.dwo", 1},
    [PART_ABBREVIATIONS] = {".debug_abbrev.dwo", 3},
    [PART_RANGES] = {".debug_rnglists.dwo", 8},
    [PART_STRING_OFFSETS] = {".debug_str_offsets.dwo", 6},
    [PART_STRINGS] = {".debug_str.dwo", 0},
    [PART_INDEX] = {".debug_cu_index", 0},
};

/*
 * The index (DWARF 5, section 7.3.5) has a header of four words. A hash table follows, as an array
 * of ids and one of row numbers. Then come a row that names the columns, a row of offsets for each
 * unit, and a row of sizes for each.
 */
enum {
    WORD = 4,
    ID_BYTES = 8,
    INDEX_HEADER_BYTES = 4 * WORD,
    GNU_INDEX = 2, /* the version for DWARF 4, which has no part for ranges */
    STANDARD_INDEX = 5,
    MAX_COLUMNS = 16,
};

struct dwarf_package {
    char *path;
    Elf *elf;
    uint64_t allowance;
    struct elf_content parts[PART_COUNT];
    uint64_t version;
    uint64_t columns;
    uint64_t units;
    uint64_t slots;
};

static uint64_t index_word(const struct dwarf_package *package, uint64_t start, uint64_t number)
{
    return elf_content_number(&package->parts[PART_INDEX], start + number * WORD, WORD);
}

static uint64_t table_start(const struct dwarf_package *package)
{
    return INDEX_HEADER_BYTES + package->slots * (ID_BYTES + WORD);
}

static uint64_t table_cell(const struct dwarf_package *package, uint64_t row, uint64_t column)
{
    return index_word(package, table_start(package), row * package->columns + column);
}

static bool read_index_header(struct dwarf_package *package)
{
    package->version = index_word(package, 0, 0);
    package->columns = index_word(package, 0, 1);
    package->units = index_word(package, 0, 2);
    package->slots = index_word(package, 0, 3);
    return (package->version == GNU_INDEX || package->version == STANDARD_INDEX) &&
           package->columns <= MAX_COLUMNS && !(package->slots & (package->slots - 1)) &&
           table_start(package) + (1 + 2 * package->units) * package->columns * WORD <=
               package->parts[PART_INDEX].size;
}

static bool read_parts(struct dwarf_package *package)
{
    for (size_t i = 0; i < PART_COUNT; i++) {
        Elf_Scn *section = elf_file_section(package->elf, part_table[i].name);

        if (section &&
            !elf_content_read(package->elf, section, package->allowance, &package->parts[i]))
            return false;
    }
    return elf_cntl(package->elf, ELF_C_FDDONE) == 0 && read_index_header(package);
}

struct dwarf_package *dwarf_package_open(struct debug_access *access, const char *path,
                                         int descriptor)
{
    struct dwarf_package *package = memory_zeroed(1, sizeof(*package));

    package->path = string_copy(path);
    package->allowance = elf_allowance(descriptor);
    package->elf = elf_file_open_within(descriptor, package->allowance);
    if (package->elf &&
        debug_access_charge(access, path, elf_size_of_dwarf(package->elf, package->allowance),
                            package->allowance) &&
        read_parts(package))
        return package;
    debug_access_refuse(access, path, EBADMSG);
    dwarf_package_close(package);
    return NULL;
}

void dwarf_package_close(struct dwarf_package *package)
{
    if (!package)
        return;
    for (size_t i = 0; i < PART_COUNT; i++)
        elf_content_free(&package->parts[i]);
    elf_end(package->elf);
    free(package->path);
    free(package);
}

/* Rows count from 1, and 0 is none. */
static uint64_t find_row(const struct dwarf_package *package, uint64_t id)
{
    uint64_t mask = package->slots - 1;
    uint64_t step = (id >> 32 & mask) | 1;

    for (uint64_t i = 0; i < package->slots; i++) {
        uint64_t slot = (id + i * step) & mask;
        uint64_t row = index_word(package, INDEX_HEADER_BYTES + package->slots * ID_BYTES, slot);

        if (!row || elf_content_number(&package->parts[PART_INDEX],
                                       INDEX_HEADER_BYTES + slot * ID_BYTES, ID_BYTES) == id)
            return row <= package->units ? row : 0;
    }
    return 0;
}

/* A unit need not have a share in each part. False if its share does not lie within the part. */
static bool find_share(const struct dwarf_package *package, uint64_t row, enum part part,
                       struct elf_content *share)
{
    const struct elf_content *whole = &package->parts[part];

    if (part == PART_RANGES && package->version == GNU_INDEX)
        return true;
    for (uint64_t column = 0; column < package->columns; column++) {
        uint64_t offset = table_cell(package, row, column);
        uint64_t size = table_cell(package, package->units + row, column);

        if (table_cell(package, 0, column) != part_table[part].column_id || !size)
            continue;
        if (offset + size > whole->size)
            return false;
        *share = (struct elf_content){.bytes = whole->bytes + offset, .size = size};
    }
    return true;
}

/* From DWARF 5 on, a header of two entries' size stands before the offsets. */
static size_t first_string_offset(const struct split_unit_key *key)
{
    return key->version >= 5 ? 2 * (size_t)key->offset_size : 0;
}

/* The string that the entry at `at` refers to, with its NUL. It is empty if there is none. */
static struct elf_content string_of(const struct dwarf_package *package,
                                    const struct elf_content *offsets, size_t at, size_t width)
{
    const struct elf_content *strings = &package->parts[PART_STRINGS];
    uint64_t offset = elf_content_number(offsets, at, width);
    const unsigned char *start = offset < strings->size ? strings->bytes + offset : NULL;
    const unsigned char *end = start ? memchr(start, 0, strings->size - offset) : NULL;

    return (struct elf_content){.bytes = start, .size = end ? (size_t)(end - start) + 1 : 0};
}

/* Counting stops once the size is over the allowance. False if a string is missing. */
static bool measure_strings(const struct dwarf_package *package, const struct elf_content *offsets,
                            const struct split_unit_key *key, uint64_t *size)
{
    for (size_t at = first_string_offset(key);
         at + key->offset_size <= offsets->size && *size <= package->allowance;
         at += key->offset_size) {
        size_t length = string_of(package, offsets, at, key->offset_size).size;

        if (!length)
            return false;
        *size += length;
    }
    return true;
}

/*
 * The unit gets only its own strings. All of them for each unit would take the square of the size.
 */
static void add_strings(struct elf_image *image, const struct dwarf_package *package,
                        const struct elf_content *offsets, const struct split_unit_key *key)
{
    VECTOR(unsigned char) new_offsets = {0};
    VECTOR(unsigned char) strings = {0};

    vector_append(&new_offsets, offsets->bytes, offsets->size);
    for (size_t at = first_string_offset(key); at + key->offset_size <= offsets->size;
         at += key->offset_size) {
        struct elf_content string = string_of(package, offsets, at, key->offset_size);

        for (size_t i = 0; i < key->offset_size; i++)
            new_offsets.items[at + i] = (unsigned char)(strings.count >> 8 * i);
        vector_append(&strings, string.bytes, string.size);
    }
    elf_image_add(image, part_table[PART_STRING_OFFSETS].name, new_offsets.items,
                  new_offsets.count);
    elf_image_add(image, part_table[PART_STRINGS].name, strings.items, strings.count);
    vector_free(&new_offsets);
    vector_free(&strings);
}

int dwarf_package_extract(struct dwarf_package *package, struct debug_access *access,
                          const struct split_unit_key *key)
{
    struct elf_content shares[PART_STRINGS] = {0};
    uint64_t row = find_row(package, key->id);
    uint64_t size = 0;
    bool is_whole = key->offset_size == 4 || key->offset_size == 8;

    if (!row) {
        debug_access_explain(access,
                             "%s lacks a unit; pack this build's .dwo files again, with llvm-dwp "
                             "if they are DWARF 5",
                             package->path);
        return -1;
    }
    for (enum part part = 0; part < PART_STRINGS; part++) {
        is_whole &= find_share(package, row, part, &shares[part]);
        size += shares[part].size;
    }
    if (!is_whole || !measure_strings(package, &shares[PART_STRING_OFFSETS], key, &size)) {
        debug_access_refuse(access, package->path, EBADMSG);
        return -1;
    }
    if (!debug_access_charge(access, package->path, size, package->allowance))
        return -1;

    struct elf_image image = elf_image_start();
    for (enum part part = 0; part < PART_STRING_OFFSETS; part++)
        elf_image_add(&image, part_table[part].name, shares[part].bytes, shares[part].size);
    add_strings(&image, package, &shares[PART_STRING_OFFSETS], key);

    int unit = elf_image_finish(&image, package->elf);
    if (unit < 0)
        debug_access_refuse(access, package->path, ENOBUFS);
    return unit;
}

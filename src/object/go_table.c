#include "object/go_table.h"

#include "object/definitions.h"
#include "object/elf_file.h"

#define MAGIC_OF_1_18 UINT64_C(0x08010000fffffff0) /* with the sizes of code and of pointers */
#define MAGIC_OF_1_20 UINT64_C(0x08010000fffffff1)

enum {
    MAX_FUNCTIONS = 1 << 24,
    MAX_RUNTIME_FUNCTIONS = 8192, /* the runtime's come first */
    MAX_VALUE_BYTES = 16 << 10,
    INLINING_TABLE = 2,       /* among those that follow a function's record */
    MODULE_TEXT_OFFSET = 176, /* in the runtime's moduledata */
    NO_VALUE = -1,
};

struct table_header {
    uint64_t magic;
    uint64_t function_count;
    uint64_t file_count;
    uint64_t text;
    uint64_t names; /* these count from the header */
    uint64_t units;
    uint64_t files;
    uint64_t values;
    uint64_t functions;
};

struct function_entry {
    uint32_t start;
    uint32_t record;
};

struct function_record {
    uint32_t start;
    uint32_t name;
    uint32_t unused[2];
    uint32_t size_table; /* of its frame */
    uint32_t file_table;
    uint32_t line_table;
    uint32_t table_count;
    uint32_t unit;
};

static uint64_t section_address(Elf_Scn *section)
{
    GElf_Shdr header;

    return section && gelf_getshdr(section, &header) ? header.sh_addr : 0;
}

static bool is_magic(uint64_t word)
{
    return word == MAGIC_OF_1_18 || word == MAGIC_OF_1_20;
}

/* In a position-independent program, the C linker merges the table's section with others. */
static uint64_t find_header(const struct object *object)
{
    Elf_Scn *section = elf_file_section(object->elf, ".gopclntab")
                           ?: elf_file_section(object->elf, ".data.rel.ro.gopclntab");
    GElf_Shdr merged;
    uint64_t words[512];

    if (section)
        return section_address(section);
    section = elf_file_section(object->elf, ".data.rel.ro");
    if (!section || !gelf_getshdr(section, &merged))
        return 0;
    for (uint64_t at = merged.sh_addr; at - merged.sh_addr < merged.sh_size; at += sizeof(words)) {
        size_t count = machine_code_read(object_loaded(object), at, words, sizeof(words)) / 8;

        for (size_t i = 0; i < count; i++) {
            if (is_magic(words[i]))
                return at + 8 * i;
        }
        if (!count)
            break;
    }
    return 0;
}

/* Newer versions leave it out of the header, and some linkers leave it to the loader. */
static uint64_t find_text(const struct object *object)
{
    struct definitions definitions = {0};
    uint64_t module = section_address(elf_file_section(object->elf, ".go.module"));
    uint64_t text = 0;

    if (module && object_read(object, module + MODULE_TEXT_OFFSET, &text, sizeof(text)) && text)
        return text;
    definitions_want(&definitions, NULL, "runtime.text");
    definitions_read(&definitions, object->elf);
    text = definitions_find(&definitions, NULL, "runtime.text").start;
    definitions_free(&definitions);
    return text;
}

/* Zeros if it cannot be read. The entry after the last function has the end of the code. */
static struct function_entry entry_at(const struct object *object, const struct go_table *table,
                                      uint64_t index)
{
    struct function_entry entry;

    return object_read(object, table->functions + index * sizeof(entry), &entry, sizeof(entry))
               ? entry
               : (struct function_entry){0};
}

static void read_text(const struct object *object, uint64_t address, char text[GO_NAME_SIZE])
{
    text[machine_code_read(object_loaded(object), address, text, GO_NAME_SIZE - 1)] = '\0';
}

static bool read_function(const struct object *object, const struct go_table *table,
                          struct function_entry entry, struct function_record *record,
                          char name[GO_NAME_SIZE])
{
    if (!object_read(object, table->functions + entry.record, record, sizeof(*record)) ||
        record->start != entry.start)
        return false;
    read_text(object, table->names + record->name, name);
    return *name;
}

static uint64_t find_c_call(const struct object *object, const struct go_table *table)
{
    struct function_record record;
    char name[GO_NAME_SIZE];

    for (uint64_t i = 0; i < table->function_count && i < MAX_RUNTIME_FUNCTIONS; i++) {
        if (read_function(object, table, entry_at(object, table, i), &record, name) &&
            strcmp(name, "runtime.asmcgocall") == 0)
            return table->text + record.start;
    }
    return 0;
}

struct go_table go_table_find(const struct object *object)
{
    uint64_t address = object->kind == OBJECT_GO ? find_header(object) : 0;
    struct table_header header;

    if (!address || !object_read(object, address, &header, sizeof(header)) ||
        !is_magic(header.magic) || header.function_count > MAX_FUNCTIONS)
        return (struct go_table){0};

    struct go_table table = {.text = header.text ?: find_text(object),
                             .function_count = header.function_count,
                             .names = address + header.names,
                             .units = address + header.units,
                             .files = address + header.files,
                             .values = address + header.values,
                             .functions = address + header.functions,
                             .record_bytes = sizeof(struct function_record) +
                                             (header.magic == MAGIC_OF_1_18 ? 4 : 8)};

    table.code = (struct span){table.text + entry_at(object, &table, 0).start,
                               table.text + entry_at(object, &table, table.function_count).start};
    if (!table.text || !object_segment_at(object, table.code.start) ||
        !object_segment_at(object, table.code.end - 1))
        return (struct go_table){0};
    table.c_call = find_c_call(object, &table);
    return table;
}

static struct function_entry entry_for(const struct object *object, const struct go_table *table,
                                       uint64_t address)
{
    uint64_t low = 0;

    for (uint64_t high = table->function_count; high - low > 1;) {
        uint64_t middle = low + (high - low) / 2;

        if (table->text + entry_at(object, table, middle).start <= address)
            low = middle;
        else
            high = middle;
    }
    return entry_at(object, table, low);
}

static uint32_t take_number(const uint8_t **at, const uint8_t *end)
{
    uint32_t number = 0;

    for (unsigned shift = 0; *at < end && shift < 32; shift += 7) {
        uint8_t byte = *(*at)++;

        number |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

/* A table of values has pairs: a change of the value, and for how many bytes of code it holds. */
static int64_t value_at(const struct object *object, const struct go_table *table, uint32_t values,
                        uint64_t offset)
{
    uint8_t bytes[MAX_VALUE_BYTES];
    const uint8_t *end = bytes + machine_code_read(object_loaded(object), table->values + values,
                                                   bytes, sizeof(bytes));
    int64_t value = NO_VALUE;
    uint64_t reached = 0;

    for (const uint8_t *at = bytes; values && at < end && (*at || at == bytes);) {
        uint32_t change = take_number(&at, end);

        value += change & 1 ? -(int64_t)(change / 2) - 1 : change / 2;
        reached += take_number(&at, end);
        if (offset < reached)
            return value;
    }
    return NO_VALUE;
}

bool go_table_describe(const struct object *object, const struct go_table *table, uint64_t address,
                       struct go_place *place)
{
    if (!span_holds(table->code, address))
        return false;

    struct function_entry entry = entry_for(object, table, address);
    struct function_record record;
    uint64_t offset = address - table->text - entry.start;
    uint32_t inlining = 0;
    uint32_t file_name = UINT32_MAX;

    if (!read_function(object, table, entry, &record, place->function))
        return false;
    if (record.table_count > INLINING_TABLE)
        object_read(object,
                    table->functions + entry.record + table->record_bytes +
                        INLINING_TABLE * sizeof(inlining),
                    &inlining, sizeof(inlining));

    /* There, the file and the line would be those of the function that was inlined. */
    bool is_inlined = value_at(object, table, inlining, offset) >= 0;
    int64_t file = value_at(object, table, record.file_table, is_inlined ? 0 : offset);
    int64_t line = is_inlined ? NO_VALUE : value_at(object, table, record.line_table, offset);

    place->line = line > 0 ? (uint32_t)line : 0;
    place->file[0] = '\0';
    if (file >= 0 &&
        object_read(object, table->units + (record.unit + (uint64_t)file) * sizeof(file_name),
                    &file_name, sizeof(file_name)) &&
        file_name != UINT32_MAX)
        read_text(object, table->files + file_name, place->file);
    return true;
}

/* After mcall and morestack, the frame pointer is that of a goroutine which may have moved on. */
static bool is_outermost(const char *name)
{
    static const char *const outermost[] = {"runtime.goexit", "runtime.rt0_go", "runtime.mstart",
                                            "runtime.mcall", "runtime.morestack"};

    for (size_t i = 0; i < ARRAY_LENGTH(outermost); i++) {
        if (strcmp(name, outermost[i]) == 0)
            return true;
    }
    return false;
}

union unwind_rule go_table_rule(const struct object *object, const struct go_table *table,
                                uint64_t address)
{
    struct function_entry entry = entry_for(object, table, address);
    struct function_record record;
    char name[GO_NAME_SIZE];

    if (!read_function(object, table, entry, &record, name))
        return (union unwind_rule){.kind = UNWIND_CUT};
    if (is_outermost(name))
        return (union unwind_rule){.kind = UNWIND_END};
    /* C calls Go through this one, whose frame pointer is not next to its return address. */
    if (strcmp(name, "crosscall2") == 0)
        return unwind_sized_rule((uint64_t)value_at(object, table, record.size_table,
                                                    address - table->text - entry.start));
    return unwind_switching_rule();
}

static void note_import(void *has_imports, const char *name __attribute__((unused)),
                        const GElf_Sym *symbol __attribute__((unused)))
{
    *(bool *)has_imports = true;
}

/* Go's own compiler writes no .eh_frame, and a libc that is linked statically brings one. */
bool go_table_links_c(const struct object *object)
{
    bool has_imports = false;

    elf_file_visit_imports(object->elf, note_import, &has_imports);
    return has_imports || elf_file_section(object->elf, ".eh_frame");
}

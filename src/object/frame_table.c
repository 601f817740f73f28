#include "object/frame_table.h"

#include <elfutils/libdw.h>
#include <unistd.h>

#include "arch/frame_row.h"
#include "object/definitions.h"
#include "object/dwarf_file.h"
#include "object/elf_allowance.h"
#include "object/elf_file.h"

enum {
    LOADER_ENTRY_BYTES = 128
};

struct frame_table {
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* for .debug_frame, opened when .eh_frame first fails */
    bool dwarf_tried;
    struct go_table go;
    bool has_v8;
    bool v8_tried;
};

/* Where there is no such section, libdw goes by the segment and reads the whole file. */
static Dwarf_CFI *open_eh_frame(const struct object *object)
{
    bool fits =
        elf_file_section(object->elf, ".eh_frame") || elf_allowance_covers(object->descriptor);

    return fits ? dwarf_getcfi_elf(object->elf) : NULL;
}

static Dwarf *open_debug_frame(const struct object *object)
{
    /* Unwinding needs no other file, and without a view none can be opened. */
    struct debug_access access = {0};
    Dwarf *dwarf = dwarf_file_open(&access, object->elf, object->descriptor);

    debug_access_free(&access);
    return dwarf;
}

static struct frame_table *table_of(struct object *object)
{
    if (!object->frame_table) {
        object->frame_table = memory_zeroed(1, sizeof(struct frame_table));
        object->frame_table->eh_frame = open_eh_frame(object);
        object->frame_table->go = go_table_find(object);
    }
    return object->frame_table;
}

const struct go_table *frame_table_go(struct object *object)
{
    static const struct go_table empty;

    return object->kind == OBJECT_GO ? &table_of(object)->go : &empty;
}

static Dwarf_Frame *find_frame(struct object *object, uint64_t address)
{
    struct frame_table *table = table_of(object);
    Dwarf_Frame *frame;

    if (table->eh_frame && dwarf_cfi_addrframe(table->eh_frame, address, &frame) == 0)
        return frame;
    if (!table->dwarf_tried && elf_file_section(object->elf, ".debug_frame"))
        table->dwarf = open_debug_frame(object);
    table->dwarf_tried = true;

    Dwarf_CFI *debug_frame = table->dwarf ? dwarf_getcfi(table->dwarf) : NULL;
    return debug_frame && dwarf_cfi_addrframe(debug_frame, address, &frame) == 0 ? frame : NULL;
}

static void copy_expression(struct frame_value *value, const Dwarf_Op *operations, size_t count)
{
    if (count > FRAME_ROW_MAX_OPERATIONS)
        return;
    value->kind = FRAME_VALUE_EXPRESSION;
    value->count = count;
    for (size_t i = 0; i < count; i++)
        value->operations[i] = (struct frame_operation){operations[i].atom, operations[i].number,
                                                        operations[i].number2};
}

static void read_register(Dwarf_Frame *frame, int number, struct frame_value *value)
{
    Dwarf_Op storage[3];
    Dwarf_Op *operations;
    size_t count;

    if (dwarf_frame_register(frame, number, storage, &operations, &count) != 0)
        return;
    if (count)
        copy_expression(value, operations, count);
    else
        value->kind = operations ? FRAME_VALUE_UNDEFINED : FRAME_VALUE_UNCHANGED;
}

static union unwind_rule rule_of_frame(Dwarf_Frame *frame, uint64_t address)
{
    struct frame_row row = {0};
    Dwarf_Op *operations;
    size_t count;

    row.return_register = dwarf_frame_info(frame, NULL, NULL, &row.is_signal);
    if (dwarf_frame_cfa(frame, &operations, &count) == 0 && count)
        copy_expression(&row.cfa, operations, count);
    for (size_t i = 0; i < frame_row_registers.count; i++)
        read_register(frame, frame_row_registers.numbers[i], &row.registers[i]);
    return frame_row_rule(&row, address);
}

/* V8's built-in functions come from its own compiler, and have no call frame information. */
static bool has_v8(struct object *object)
{
    static const char symbol[] = "_ZN2v87Isolate10GetCurrentEv";
    struct frame_table *table = table_of(object);
    struct definitions definitions = {0};

    if (!table->v8_tried) {
        definitions_want(&definitions, NULL, symbol);
        definitions_read(&definitions, object->elf);
        table->has_v8 = definitions_find(&definitions, NULL, symbol).start != 0;
        definitions_free(&definitions);
    }
    table->v8_tried = true;
    return table->has_v8;
}

/* .NET maps the code that was compiled ahead of time from files in the format of Windows. */
static bool is_assembly(const struct object *object)
{
    char magic[2];

    return object->kind == OBJECT_UNREADABLE &&
           pread(object->descriptor, magic, sizeof(magic), 0) == sizeof(magic) &&
           memcmp(magic, "MZ", sizeof(magic)) == 0;
}

union unwind_rule frame_table_rule(struct object *object, struct outermost_signs signs,
                                   uint64_t address)
{
    if (is_assembly(object))
        return unwind_frame_pointer_rule();
    if (!object_segment_at(object, address))
        return (union unwind_rule){.kind = UNWIND_CUT};
    /* Go's .debug_frame says nothing of its frame pointers, nor of where it switches stacks. */
    if (span_holds(frame_table_go(object)->code, address))
        return go_table_rule(object, frame_table_go(object), address);

    AUTO_FREE Dwarf_Frame *frame = find_frame(object, address);
    if (frame)
        return rule_of_frame(frame, address);
    if (signs.has_loader && address - object->entry < LOADER_ENTRY_BYTES)
        return (union unwind_rule){.kind = UNWIND_END};
    if (has_v8(object))
        return unwind_frame_pointer_rule();
    return epilogue_rule(object_code(object), signs.exits, address);
}

void frame_table_destroy(struct frame_table *table)
{
    if (!table)
        return;
    if (table->eh_frame)
        dwarf_cfi_end(table->eh_frame);
    dwarf_end(table->dwarf);
    free(table);
}

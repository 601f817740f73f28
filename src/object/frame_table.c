#include "object/frame_table.h"

#include <elfutils/libdw.h>

#include "arch/frame_row.h"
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

static Dwarf_Frame *find_frame(struct object *object, uint64_t address)
{
    struct frame_table *table = object->frame_table;
    Dwarf_Frame *frame;

    if (!table) {
        table = object->frame_table = memory_zeroed(1, sizeof(*table));
        table->eh_frame = open_eh_frame(object);
    }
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

union unwind_rule frame_table_rule(struct object *object, struct outermost_signs signs,
                                   uint64_t address)
{
    if (!object_segment_at(object, address))
        return (union unwind_rule){.kind = UNWIND_CUT};

    AUTO_FREE Dwarf_Frame *frame = find_frame(object, address);
    if (frame)
        return rule_of_frame(frame, address);
    if (signs.has_loader && address - object->entry < LOADER_ENTRY_BYTES)
        return (union unwind_rule){.kind = UNWIND_END};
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

/* The spliced gate is mapped as it is, so it must have no relocation. */
#include "wire/spliced_layout.h"

ENTRY(spliced_entry)

PHDRS {
    code PT_LOAD FILEHDR PHDRS FLAGS(5);
    data PT_LOAD FLAGS(6);
    frames PT_GNU_EH_FRAME;
}

SECTIONS {
    HIDDEN(spliced_start = .);
    . = SIZEOF_HEADERS;
    .text : { *(.text .text.* .rodata .rodata.*) } :code
    . = SPLICED_HOOKS_OFFSET;
    .hooks : {
        LONG(python_malloc) LONG(python_calloc) LONG(python_realloc) LONG(python_free)
        LONG(python_raw_realloc) LONG(python_code_end)
        LONG(leak_requests_ignore) LONG(leak_requests_disable) LONG(leak_requests_enable)
        *(.hooks)
    } :code
    .eh_frame_hdr : { *(.eh_frame_hdr) } :code :frames
    .eh_frame : { *(.eh_frame) } :code
    .got : { *(.got .got.plt) } :code /* unused, but a linker may refuse to leave it out */
    .rela.dyn : { *(.rela.*) } :code
    ASSERT(SIZEOF(.rela.dyn) == 0, "the spliced gate has a relocation")

    . = SPLICED_STATE_OFFSET;
    .data : { *(.data .data.*) . = SPLICED_TABLES_OFFSET - SPLICED_STATE_OFFSET; } :data
    ASSERT(gate_state == SPLICED_STATE_OFFSET, "the spliced gate has other data before its state")

    . = SPLICED_TABLES_OFFSET;
    .bss : { *(.bss.samples) *(.bss.slots) *(.bss .bss.* COMMON) } :data
    ASSERT(. <= SPLICED_AWAITED_OFFSET, "the spliced gate has outgrown SPLICED_AWAITED_OFFSET")
    HIDDEN(awaited_calls = spliced_start + SPLICED_AWAITED_OFFSET);
    HIDDEN(recorder_room = spliced_start + SPLICED_ROOM_OFFSET);
    HIDDEN(recorder_epoch = spliced_start + SPLICED_EPOCH_OFFSET);
    HIDDEN(python_state = spliced_start + SPLICED_PYTHON_OFFSET);

    /DISCARD/ : {
        *(.interp .dynamic .dynsym .dynstr .hash .gnu.hash .comment)
        *(.note.GNU-stack .note.gnu.* .sframe)
    }
}

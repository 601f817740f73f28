#include "source/gate/journal.h"

#include <sys/param.h>
#include <unistd.h>

#include "arch/diversion.h"
#include "source/gate/spliced_file.h"
#include "wire/spliced.h"

_Static_assert(SPLICED_JOURNAL_OFFSET + sizeof(struct spliced_journal) <= ARCH_PAGE_BYTES,
               "a write to one page is whole even if memtrace is killed");

enum {
    MAX_GATES = 16
};

struct reading {
    uint32_t tid;
    int memory;
    const struct proc_maps *maps;
    dev_t device; /* of the file that is open */
    uint64_t inode;
    int file;
    code_changes changes;
};

static bool read_original(struct reading *reading, uint64_t address, uint8_t *byte)
{
    const struct proc_mapping *mapping = proc_maps_find(reading->maps, address);

    if (!mapping || !mapping->executable || mapping->shared || !mapping->inode)
        return false;
    if (mapping->inode != reading->inode || mapping->device != reading->device) {
        AUTO_FREE char *link = proc_link_to_mapping(reading->tid, mapping);

        cleanup_descriptor(&reading->file);
        reading->file = file_open_own(link);
        reading->inode = mapping->inode;
        reading->device = mapping->device;
    }
    return pread(reading->file, byte, 1,
                 (off_t)(address - mapping->start + mapping->file_offset)) == 1;
}

static void read_entry(struct reading *reading, uint64_t entry)
{
    struct code_change change = {entry & ((UINT64_C(1) << SPLICED_CHANGE_SHIFT) - 1),
                                 .byte = entry >> SPLICED_CHANGE_SHIFT};
    uint8_t present;

    if (pread(reading->memory, &present, 1, (off_t)change.address) != 1 ||
        (present != change.byte && !diversion_is_breakpoint(present)) ||
        code_changes_find(&reading->changes, change.address) ||
        !read_original(reading, change.address, &change.original) || present == change.original)
        return;
    change.is_present = present == change.byte;
    vector_push(&reading->changes, change);
}

code_changes journal_read(uint32_t tid, int memory, const struct proc_maps *maps)
{
    struct reading reading = {tid, memory, maps, .file = -1};
    struct spliced_journal journal;
    int gates = 0;

    VECTOR_FOR_EACH(mapping, &maps->mappings) {
        if (!mapping->writable || !spliced_file_is_gate(mapping) || ++gates > MAX_GATES ||
            pread(memory, &journal, sizeof(journal),
                  (off_t)(mapping->start + SPLICED_JOURNAL_OFFSET)) != sizeof(journal))
            continue;
        for (size_t i = 0; i < MIN(journal.count, SPLICED_MAX_CHANGES); i++)
            read_entry(&reading, journal.changes[i]);
    }
    cleanup_descriptor(&reading.file);
    return reading.changes;
}

static off_t journal_address(uint64_t gate)
{
    return (off_t)(gate + SPLICED_STATE_OFFSET + SPLICED_JOURNAL_OFFSET);
}

uint64_t journal_read_selection(int memory, uint64_t gate)
{
    uint64_t selection;

    return pread(memory, &selection, sizeof(selection), journal_address(gate)) == sizeof(selection)
               ? selection
               : 0;
}

bool journal_write(int memory, uint64_t gate, uint64_t selection, const code_changes *changes)
{
    struct spliced_journal journal = {selection, .count = changes->count};

    if (changes->count > SPLICED_MAX_CHANGES)
        return false;
    for (size_t i = 0; i < changes->count; i++)
        journal.changes[i] = changes->items[i].address | (uint64_t)changes->items[i].byte
                                                             << SPLICED_CHANGE_SHIFT;
    return pwrite(memory, &journal, sizeof(journal), journal_address(gate)) == sizeof(journal);
}

const struct code_change *code_changes_find(const code_changes *changes, uint64_t address)
{
    VECTOR_FOR_EACH(change, changes) {
        if (change->address == address)
            return change;
    }
    return NULL;
}

static bool replace_byte(int memory, uint64_t address, uint8_t before, uint8_t after)
{
    uint8_t present;

    return pread(memory, &present, 1, (off_t)address) == 1 &&
           (present == after ||
            (present == before && pwrite(memory, &after, 1, (off_t)address) == 1));
}

bool code_change_make(int memory, struct code_change change)
{
    return replace_byte(memory, change.address, change.original, change.byte);
}

void code_change_undo(int memory, struct code_change change)
{
    replace_byte(memory, change.address, change.byte, change.original);
}

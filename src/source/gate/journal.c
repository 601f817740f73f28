#include "source/gate/journal.h"

#include <sys/param.h>
#include <unistd.h>

#include "arch/diversion.h"
#include "control/stillness.h"
#include "source/gate/spliced_file.h"
#include "wire/spliced.h"

_Static_assert(SPLICED_JOURNAL_OFFSET + sizeof(struct spliced_journal) <= ARCH_MIN_PAGE_BYTES,
               "a write to one page is whole even if memtrace is killed");

enum {
    MAX_GATES = 16
};

struct reading {
    uint32_t tid;
    int memory;
    const struct proc_maps *maps;
    const struct file_view *files;
    dev_t device; /* of the file that is open */
    uint64_t inode;
    int file;
    code_changes changes;
};

static bool read_original(struct reading *reading, struct code_change *change)
{
    const struct proc_mapping *mapping = proc_maps_find(reading->maps, change->address);

    if (change->is_pointer)
        return mapping && mapping->writable && !mapping->shared;
    if (!mapping || !mapping->executable || mapping->shared || !mapping->inode)
        return false;
    if (mapping->inode != reading->inode || mapping->device != reading->device) {
        cleanup_descriptor(&reading->file);
        reading->files = reading->files ?: proc_read_file_view(reading->tid);
        reading->file = proc_open_mapping(reading->tid, mapping, reading->files);
        reading->inode = mapping->inode;
        reading->device = mapping->device;
    }
    return pread(reading->file, &change->original, change->width,
                 (off_t)(change->address - mapping->start + mapping->file_offset)) == change->width;
}

static void read_change(struct reading *reading, struct code_change change)
{
    uint64_t present = 0;

    if (change.width > sizeof(present) ||
        pread(reading->memory, &present, change.width, (off_t)change.address) != change.width ||
        (present != change.bytes && (change.is_pointer || !diversion_breakpoint_bytes(present))) ||
        code_changes_find(&reading->changes, change.address) || !read_original(reading, &change) ||
        present == change.original)
        return;
    change.is_present = present == change.bytes;
    vector_push(&reading->changes, change);
}

static code_changes decode(const struct spliced_journal *journal)
{
    const size_t count = MIN(journal->count, SPLICED_MAX_CHANGES);
    code_changes changes = {0};

    for (size_t i = 0; i < count; i++) {
        uint64_t word = journal->changes[i];
        struct code_change change = {word & ((UINT64_C(1) << SPLICED_WIDE_SHIFT) - 1),
                                     .bytes = word >> SPLICED_CHANGE_SHIFT, .width = 1};

        if ((word >> SPLICED_WIDE_SHIFT & 1) && ++i < count) {
            change.width = (uint8_t)change.bytes;
            change.bytes = journal->changes[i];
        }
        if (change.width == SPLICED_POINTER_WIDTH && ++i < count) {
            change.width = sizeof(change.bytes);
            change.original = journal->changes[i];
            change.is_pointer = true;
        }
        vector_push(&changes, change);
    }
    return changes;
}

static void read_changes(struct reading *reading, const struct spliced_journal *journal)
{
    code_changes changes = decode(journal);

    VECTOR_FOR_EACH(change, &changes)
        read_change(reading, *change);
    vector_free(&changes);
}

code_changes journal_read(uint32_t tid, int memory, const struct proc_maps *maps)
{
    struct reading reading = {tid, memory, maps, .file = -1};
    struct spliced_journal journal;
    int gates = 0;

    VECTOR_FOR_EACH(mapping, &maps->mappings) {
        if (mapping->writable && spliced_file_is_gate(mapping) && ++gates <= MAX_GATES &&
            pread(memory, &journal, sizeof(journal),
                  (off_t)(mapping->start + SPLICED_JOURNAL_OFFSET)) == sizeof(journal))
            read_changes(&reading, &journal);
    }
    cleanup_descriptor(&reading.file);
    file_view_drop(reading.files);
    return reading.changes;
}

size_t journal_count_words(const code_changes *changes)
{
    size_t count = changes->count;

    VECTOR_FOR_EACH(change, changes)
        count += (change->width > 1) + change->is_pointer;
    return count;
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
    struct spliced_journal journal = {selection, .count = 0};

    if (journal_count_words(changes) > SPLICED_MAX_CHANGES)
        return false;
    VECTOR_FOR_EACH(change, changes) {
        if (change->width > 1)
            journal.changes[journal.count++] =
                change->address | UINT64_C(1) << SPLICED_WIDE_SHIFT |
                (uint64_t)(change->is_pointer ? SPLICED_POINTER_WIDTH : change->width)
                    << SPLICED_CHANGE_SHIFT;
        journal.changes[journal.count++] =
            change->width > 1 ? change->bytes
                              : change->address | change->bytes << SPLICED_CHANGE_SHIFT;
        if (change->is_pointer)
            journal.changes[journal.count++] = change->original;
    }
    return pwrite(memory, &journal, sizeof(journal), journal_address(gate)) == sizeof(journal);
}

bool journal_add(int memory, uint64_t gate, const code_changes *changes)
{
    struct spliced_journal journal;

    if (pread(memory, &journal, sizeof(journal), journal_address(gate)) != sizeof(journal))
        return false;

    code_changes earlier = decode(&journal);
    code_changes all = {0};
    VECTOR_FOR_EACH(change, &earlier) {
        if (!code_changes_find(changes, change->address))
            vector_push(&all, *change);
    }
    vector_append(&all, changes->items, changes->count);

    bool is_written = journal_write(memory, gate, journal.selection, &all);
    vector_free(&earlier);
    vector_free(&all);
    return is_written;
}

const struct code_change *code_changes_find(const code_changes *changes, uint64_t address)
{
    VECTOR_FOR_EACH(change, changes) {
        if (change->address == address)
            return change;
    }
    return NULL;
}

static bool has_bytes(int memory, const struct code_change *change, uint64_t bytes)
{
    uint64_t present = 0;

    return pread(memory, &present, change->width, (off_t)change->address) == change->width &&
           present == bytes;
}

static bool replace(int memory, const struct code_change *change, uint64_t before, uint64_t after)
{
    return has_bytes(memory, change, before) &&
           pwrite(memory, &after, change->width, (off_t)change->address) == change->width;
}

static bool needs_stillness(int memory, const code_changes *changes, bool undoes)
{
    VECTOR_FOR_EACH(change, changes) {
        if (change->width > 1 &&
            has_bytes(memory, change, undoes ? change->bytes : change->original))
            return true;
    }
    return false;
}

bool code_changes_make(uint32_t pid, int memory, const code_changes *changes)
{
    struct stillness stillness = {0};
    bool may_write = !needs_stillness(memory, changes, false) || stillness_begin(&stillness, pid);

    for (size_t i = 0; may_write && i < changes->count; i++)
        replace(memory, &changes->items[i], changes->items[i].original, changes->items[i].bytes);
    stillness_end(&stillness);
    return may_write;
}

void code_changes_undo(uint32_t pid, int memory, const code_changes *changes)
{
    struct stillness stillness = {0};
    bool is_still = needs_stillness(memory, changes, true) && stillness_begin(&stillness, pid);

    for (size_t i = changes->count; i-- > 0;) {
        if (is_still || changes->items[i].width == 1)
            replace(memory, &changes->items[i], changes->items[i].bytes,
                    changes->items[i].original);
    }
    stillness_end(&stillness);
}

#include "ledger/heap/mappings.h"

#include <sys/param.h>

#include "arch/arch.h"
#include "arch/pages.h"

static void uncount(void *context, const struct mapping *mapping, uint64_t bytes, bool ended)
{
    struct journal *journal = context;

    accounts_subtract(&journal->accounts,
                      &(struct any_block){mapping->id, mapping->address, bytes, mapping->site},
                      (struct weight){.blocks = ended, .bytes = bytes}, false);
}

static void clear_range(struct mappings *mappings, uint64_t start, uint64_t end, uint64_t newest_id)
{
    range_table_remove(&mappings->own, start, end, newest_id, uncount, mappings->journal);
    range_table_remove(&mappings->allocators, start, end, newest_id, NULL, NULL);
}

static void remove_pages(struct mappings *mappings, uint64_t address, uint64_t size,
                         uint64_t newest_id)
{
    uint64_t end = (address + size + arch_page_bytes() - 1) & ~(uint64_t)(arch_page_bytes() - 1);

    /* munmap is recorded on entry. These are the calls that the kernel will refuse. */
    if (address % arch_page_bytes() || !size || end < address ||
        (size | end) >> ARCH_WIDE_ADDRESS_BITS)
        return;
    clear_range(mappings, address, end, newest_id);
}

/* Past the limit a range is left out, which only makes a scan more cautious. */
static void add_allocator_range(struct mappings *mappings, const struct event *event)
{
    if (mappings->allocators.piece_count < mappings->journal->group->limits.mapping_pieces)
        range_table_add(&mappings->allocators,
                        (struct mapping){.address = event->address, .size = event->size});
}

/* The range must be free. */
static void add_range(struct mappings *mappings, const struct event *event, struct stack_id stack,
                      enum storage storage)
{
    struct journal *journal = mappings->journal;
    struct range_table *ranges = &mappings->own;

    if (event->internal) {
        add_allocator_range(mappings, event);
        return;
    }
    if (ranges->piece_count >= journal->group->limits.mapping_pieces) {
        journal->reached[LIMIT_MAPPINGS] = true;
        journal->figures.dropped_events++;
        return;
    }

    uint32_t site = journal_site_for(journal, stack, storage, NULL);
    range_table_add(ranges, (struct mapping){.address = event->address,
                                             .size = event->size,
                                             .id = ++mappings->last_id,
                                             .site = site,
                                             .needs_no_pointer = event->needs_no_pointer});
    accounts_add(&journal->accounts,
                 &(struct any_block){mappings->last_id, event->address, event->size, site},
                 (struct weight){.blocks = 1, .bytes = event->size}, event->time_ns);
}

/* The allocator and the program may take turns at the break, and each gets what it asked for. */
void mappings_move_break(struct mappings *mappings, const struct event *event)
{
    uint64_t new_break = event->address + event->size;
    struct event taken = *event;

    clear_range(mappings, MIN(event->address, new_break), MAX(event->address, new_break),
                UINT64_MAX);
    taken.needs_no_pointer = true;
    if (new_break > event->address)
        add_range(mappings, &taken, event->stack, STORAGE_MAPPED);
}

static void add_mapping(struct mappings *mappings, const struct event *event, struct stack_id stack,
                        enum storage storage, struct heap_changes *changes)
{
    uint64_t end = event->address + event->size;

    if (end <= event->address)
        return;
    clear_range(mappings, event->address, ((end - 1) | (arch_page_bytes() - 1)) + 1, UINT64_MAX);
    heap_changes_add_reuse(changes, event->address, event->size);
    add_range(mappings, event, stack, storage);
}

static enum storage storage_of(const struct mappings *mappings, const struct mapping *mapping)
{
    return journal_site(mappings->journal, mapping->site)->storage;
}

void mappings_detach(struct mappings *mappings, const struct event *event)
{
    const struct mapping *mapping = range_table_find(&mappings->own, event->address);

    if (mapping && mapping->address == event->address &&
        storage_of(mappings, mapping) == STORAGE_SHARED)
        remove_pages(mappings, mapping->address, mapping->size, mapping->id);
}

void mappings_map(struct mappings *mappings, const struct event *event,
                  struct heap_changes *changes)
{
    add_mapping(mappings, event, event->stack, event->is_shared ? STORAGE_SHARED : STORAGE_MAPPED,
                changes);
}

void mappings_unmap(struct mappings *mappings, const struct event *event,
                    struct heap_changes *changes)
{
    remove_pages(mappings, event->address, event->size, UINT64_MAX);
    if (event->is_replaced)
        heap_changes_add_reuse(changes, event->address, event->size);
}

void mappings_begin_remap(struct mappings *mappings, struct heap_thread *thread,
                          const struct event *event)
{
    const struct mapping *old = range_table_find(&mappings->own, event->address);

    /* A range that the ledger does not know may be a file's, so it stays unknown. */
    thread->remap = (struct open_resize){0};
    if (old)
        thread->remap = (struct open_resize){event->address,
                                             event->size,
                                             mappings->last_id,
                                             .stack = event->stack,
                                             .gaps = mappings->journal->gaps,
                                             .storage = storage_of(mappings, old)};
}

void mappings_end_remap(struct mappings *mappings, struct heap_thread *thread,
                        const struct event *event, struct heap_changes *changes)
{
    struct open_resize begun = open_resize_end(&thread->remap, mappings->journal);

    if (!event->address)
        return;
    if (!begun.address) {
        remove_pages(mappings, event->address, event->size, UINT64_MAX);
        return;
    }
    if (!event->keeps_source)
        remove_pages(mappings, begun.address, begun.size, begun.id);
    add_mapping(mappings, event, begun.stack, begun.storage, changes);
}

void mappings_inherit(struct mappings *child, struct mappings *parent)
{
    range_table_copy(&child->own, &parent->own);
    range_table_copy(&child->allocators, &parent->allocators);
    child->last_id = child->inherited_id = parent->last_id;
}

void mappings_free(struct mappings *mappings)
{
    range_table_free(&mappings->own);
    range_table_free(&mappings->allocators);
}

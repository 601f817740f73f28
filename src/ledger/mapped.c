/* The events of mmap, munmap, mremap and sbrk. */
#include <sys/param.h>

#include "arch/arch.h"
#include "ledger/state.h"

static void uncount(void *context, const struct mapping *mapping, uint64_t bytes, bool ended)
{
    struct ledger *ledger = context;

    accounts_subtract(&ledger->accounts,
                      &(struct any_block){mapping->id, mapping->address, bytes, mapping->site},
                      (struct weight){.blocks = ended, .bytes = bytes}, false);
}

static void clear_range(struct ledger *ledger, uint64_t start, uint64_t end, uint64_t newest_id)
{
    range_table_remove(&ledger->tables->ranges, start, end, newest_id, uncount, ledger);
    range_table_remove(&ledger->tables->allocator_ranges, start, end, newest_id, NULL, NULL);
}

void mapped_remove(struct ledger *ledger, uint64_t address, uint64_t size, uint64_t newest_id)
{
    uint64_t end = (address + size + ARCH_PAGE_BYTES - 1) & ~(uint64_t)(ARCH_PAGE_BYTES - 1);

    /* munmap is recorded on entry. These are the calls that the kernel will refuse. */
    if (address % ARCH_PAGE_BYTES || !size || end < address || (size | end) >> ARCH_ADDRESS_BITS)
        return;
    clear_range(ledger, address, end, newest_id);
}

/* One that is left out only makes a scan more cautious. */
static void add_allocator_range(struct ledger *ledger, const struct event *event)
{
    if (ledger->tables->allocator_ranges.piece_count < ledger->group->limits.mapping_pieces)
        range_table_add(&ledger->tables->allocator_ranges,
                        (struct mapping){.address = event->address, .size = event->size});
}

/* The allocator and the program may take turns at the break, and each gets what it asked for. */
void mapped_move_break(struct ledger *ledger, const struct event *event)
{
    uint64_t new_break = event->address + event->size;

    range_table_remove(&ledger->tables->allocator_ranges, MIN(event->address, new_break),
                       MAX(event->address, new_break), UINT64_MAX, NULL, NULL);
    if (event->internal && new_break > event->address)
        add_allocator_range(ledger, event);
}

void mapped_add(struct ledger *ledger, const struct event *event, struct stack_id stack)
{
    struct range_table *ranges = &ledger->tables->ranges;
    uint64_t end = event->address + event->size;

    if (end <= event->address)
        return;
    clear_range(ledger, event->address, ((end - 1) | (ARCH_PAGE_BYTES - 1)) + 1, UINT64_MAX);
    if (ledger->annotations)
        annotations_note_reuse(ledger, event->address, event->size);
    if (event->internal) {
        add_allocator_range(ledger, event);
        return;
    }
    if (ranges->piece_count >= ledger->group->limits.mapping_pieces) {
        ledger->reached[LIMIT_MAPPINGS] = true;
        ledger->figures.dropped_events++;
        return;
    }

    uint32_t site = ledger_site_for(ledger, stack, STORAGE_MAPPED, NULL);
    range_table_add(ranges, (struct mapping){.address = event->address,
                                             .size = event->size,
                                             .id = ++ledger->last_mapping_id,
                                             .site = site});
    accounts_add(&ledger->accounts,
                 &(struct any_block){ledger->last_mapping_id, event->address, event->size, site},
                 (struct weight){.blocks = 1, .bytes = event->size}, event->time_ns);
}

void mapped_begin_remap(struct ledger *ledger, const struct event *event)
{
    struct ledger_thread *thread = ledger_thread_for(ledger, event->tid);

    /* A range that the ledger does not know may be a file's, so it stays unknown. */
    thread->remap = (struct open_resize){0};
    if (range_table_find(&ledger->tables->ranges, event->address))
        thread->remap = (struct open_resize){event->address, event->size, ledger->last_mapping_id,
                                             .stack = event->stack, .gaps = ledger->gaps};
}

void mapped_end_remap(struct ledger *ledger, const struct event *event)
{
    struct open_resize begun =
        ledger_end_resize(ledger, &ledger_thread_for(ledger, event->tid)->remap);

    if (!event->address)
        return;
    if (!begun.address) {
        mapped_remove(ledger, event->address, event->size, UINT64_MAX);
        return;
    }
    if (!event->keeps_source)
        mapped_remove(ledger, begun.address, begun.size, begun.id);
    mapped_add(ledger, event, begun.stack);
}

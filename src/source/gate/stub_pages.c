#include "source/gate/stub_pages.h"

#include <sys/param.h>
#include <unistd.h>

#include "arch/diversion.h"
#include "arch/pages.h"
#include "source/gate/spliced_file.h"

#define MEBIBYTE (UINT64_C(1) << 20)
#define GIBIBYTE (UINT64_C(1) << 30)

enum {
    /* Of a new page, by where it would lie. */
    COST_UNDER_STACK = 1, /* the kernel maps nothing there of its own accord */
    COST_IN_OPEN = 2,
    COST_IN_HOLE = 6, /* the program may mean to map that again */
    COST_BEFORE_HEAP = 100,
    STUB_ALIGNMENT = 16,
    MAX_STEPS = 64,
    MAX_RUN_BYTES = 4 << 10,
    MAX_NEW_NEAR = 8, /* on each side */
    CLEARANCE_BYTES = 16 << 20,
};

/* The kernel keeps at least 128 MiB free for the stack, and a guard below that. */
static struct span find_stack_room(uint32_t tid, const struct proc_maps *maps)
{
    const struct proc_mapping *stack = proc_maps_find_named(maps, "[stack]");

    if (!stack)
        return (struct span){0};

    uint64_t limit = proc_read_limit(tid, RLIMIT_STACK);
    uint64_t bytes = MIN(MAX(limit, 128 * MEBIBYTE), 1024 * GIBIBYTE) + 2 * MEBIBYTE;
    return (struct span){stack->end - MIN(bytes, stack->end), stack->end};
}

static struct span find_break_room(uint32_t tid, const struct proc_maps *maps)
{
    const struct proc_mapping *heap = proc_maps_find_named(maps, "[heap]");
    uint64_t start = heap ? heap->end : proc_read_figure(tid, PROC_BREAK_START);

    return (struct span){start, start + 64 * GIBIBYTE};
}

static struct stub_page *add_page(struct stub_pages *pages, uint64_t address)
{
    struct stub_page *page = memory_zeroed(1, sizeof(*page) + 2 * arch_page_bytes());

    page->address = address;
    page->planned = page->present + arch_page_bytes();
    memset(page->present, diversion_blank, 2 * arch_page_bytes());
    vector_push(&pages->pages, page);
    return page;
}

struct stub_pages stub_pages_read(uint32_t tid, int memory, const struct proc_maps *maps,
                                  bool needs_break)
{
    struct stub_pages pages = {memory, maps, find_stack_room(tid, maps), find_break_room(tid, maps),
                               .needs_break = needs_break};

    VECTOR_FOR_EACH(mapping, &maps->mappings) {
        if (!spliced_file_is_stubs(mapping) || pages.pages.count == STUB_PAGES_LIMIT)
            continue;

        struct stub_page *page = add_page(&pages, mapping->start);
        page->is_mapped = true;
        /* A page that cannot be read is taken to be full. */
        if (pread(memory, page->present, arch_page_bytes(), (off_t)page->address) !=
            (ssize_t)arch_page_bytes())
            memset(page->present, 0, arch_page_bytes());
        memcpy(page->planned, page->present, arch_page_bytes());
    }
    return pages;
}

void stub_pages_free(struct stub_pages *pages)
{
    VECTOR_FOR_EACH(page, &pages->pages)
        free(*page);
    vector_free(&pages->pages);
}

static uint64_t page_of(uint64_t address)
{
    return address - address % arch_page_bytes();
}

static struct stub_page *find_page(const struct stub_pages *pages, uint64_t address)
{
    VECTOR_FOR_EACH(page, &pages->pages) {
        if ((*page)->address == page_of(address))
            return *page;
    }
    return NULL;
}

static int cost_of_page(const struct stub_pages *pages, uint64_t address)
{
    const struct proc_maps *maps = pages->maps;
    const struct proc_mapping *below = vector_floor(&maps->mappings, start, address);

    if (find_page(pages, address))
        return 0;
    if (address < MEBIBYTE || (address + arch_page_bytes()) >> ARCH_ADDRESS_BITS ||
        address >> ARCH_ADDRESS_BITS || (below && address < below->end) ||
        span_holds(pages->stack_room, address) || pages->pages.count >= STUB_PAGES_LIMIT)
        return STUB_PAGE_IMPOSSIBLE;
    /* An allocator maps more memory when the break cannot move. The later that is, the better. */
    if (span_holds(pages->break_room, address)) {
        uint64_t distance = MIN(address - pages->break_room.start, 2 * GIBIBYTE);

        return pages->needs_break ? STUB_PAGE_IMPOSSIBLE
                                  : COST_BEFORE_HEAP - (int)(distance / (64 * MEBIBYTE));
    }

    const struct proc_mapping *above = below ? below + 1 : maps->mappings.items;
    while (above < maps->mappings.items + maps->mappings.count && spliced_file_is_stubs(above))
        above++;
    while (below && spliced_file_is_stubs(below))
        below = below > maps->mappings.items ? below - 1 : NULL;
    if (!below || above == maps->mappings.items + maps->mappings.count ||
        above->end == pages->stack_room.end)
        return COST_UNDER_STACK;
    return above->start - below->end < 64 * GIBIBYTE ? COST_IN_HOLE : COST_IN_OPEN;
}

int stub_pages_cost(const struct stub_pages *pages, uint64_t address, size_t size)
{
    uint64_t last = page_of(address + size - 1);

    return cost_of_page(pages, page_of(address)) +
           (last == page_of(address) ? 0 : cost_of_page(pages, last));
}

static size_t bytes_in_page(uint64_t address, size_t size)
{
    return MIN(size, arch_page_bytes() - address % arch_page_bytes());
}

void stub_pages_get(const struct stub_pages *pages, uint64_t address, uint8_t *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        const struct stub_page *page = find_page(pages, address + done);

        part = bytes_in_page(address + done, size - done);
        if (page)
            memcpy(bytes + done, page->planned + (address + done - page->address), part);
        else
            memset(bytes + done, diversion_blank, part);
    }
}

static bool is_blank(const uint8_t *bytes, size_t size)
{
    return !size || (bytes[0] == diversion_blank && memcmp(bytes, bytes + 1, size - 1) == 0);
}

bool stub_pages_are_blank(const struct stub_pages *pages, uint64_t address, size_t size)
{
    uint8_t bytes[MAX_RUN_BYTES];

    stub_pages_get(pages, address, bytes, MIN(size, sizeof(bytes)));
    return size <= sizeof(bytes) && is_blank(bytes, size);
}

void stub_pages_put(struct stub_pages *pages, uint64_t address, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        struct stub_page *page =
            find_page(pages, address + done) ?: add_page(pages, page_of(address + done));

        part = bytes_in_page(address + done, size - done);
        memcpy(page->planned + (address + done - page->address), bytes + done, part);
    }
}

uint64_t stub_pages_find_room_in(const struct stub_pages *pages, uint64_t address, size_t size)
{
    const struct stub_page *page = find_page(pages, address);

    if (!page)
        return cost_of_page(pages, address) < STUB_PAGE_IMPOSSIBLE ? address : 0;
    for (size_t at = 0; at + size <= arch_page_bytes(); at += STUB_ALIGNMENT) {
        if (is_blank(page->planned + at, size))
            return address + at;
    }
    return 0;
}

uint64_t stub_pages_find_room(const struct stub_pages *pages, uint64_t address, size_t size)
{
    uint64_t room = 0;

    for (uint64_t i = 0; !room && i < MAX_STEPS; i++)
        room = stub_pages_find_room_in(pages, page_of(address) + i * arch_page_bytes(), size);
    return room;
}

/* Returns whether the page was added. */
static bool offer_new(const struct stub_pages *pages, uint64_t page, struct span within,
                      address_list *near)
{
    bool is_possible = span_holds(within, page) && !find_page(pages, page) &&
                       cost_of_page(pages, page) < STUB_PAGE_IMPOSSIBLE;

    if (is_possible)
        vector_push(near, page);
    return is_possible;
}

/* The kernel fills a hole from its top, as it does for the very errand that is to map the page. */
address_list stub_pages_list_near(const struct stub_pages *pages, uint64_t address, uint64_t reach)
{
    const uint64_t bytes = arch_page_bytes();
    const struct span within = {address - MIN(address, reach - bytes), address + reach - bytes};
    const struct proc_mapping *first = pages->maps->mappings.items;
    const struct proc_mapping *end = first + pages->maps->mappings.count;
    const struct proc_mapping *own = proc_maps_find(pages->maps, address);
    address_list near = {0};

    VECTOR_FOR_EACH(page, &pages->pages) {
        if (span_holds(within, (*page)->address))
            vector_push(&near, (*page)->address);
    }
    for (size_t i = 0, planned = near.count; i < planned; i++) {
        offer_new(pages, near.items[i] + bytes, within, &near);
    }
    for (int i = 0, count = 0; own && own - i >= first && count < MAX_NEW_NEAR; i++) {
        uint64_t floor = own - i > first ? own[-i - 1].end : MIN(first->start, MEBIBYTE);

        count += offer_new(pages, own[-i].start - MIN(own[-i].start - floor, CLEARANCE_BYTES),
                           within, &near);
    }
    for (int i = 0, count = 0; own && own + i < end && count < MAX_NEW_NEAR; i++)
        count += offer_new(pages, own[i].end, within, &near);
    return near;
}

span_list stub_pages_list_missing(const struct stub_pages *pages)
{
    span_list missing = {0};

    VECTOR_FOR_EACH(page, &pages->pages) {
        if (!(*page)->is_mapped)
            vector_push(&missing,
                        (struct span){(*page)->address, (*page)->address + arch_page_bytes()});
    }
    return missing;
}

/* Whether the unit at `at` belongs to a run that is to be written. */
static bool is_to_write(const struct stub_page *page, size_t at, size_t unit, bool is_in_run)
{
    return at < arch_page_bytes() && (memcmp(page->present + at, page->planned + at, unit) != 0 ||
                                      (is_in_run && is_blank(page->planned + at, unit)));
}

/*
 * Threads may be running the other bytes, so those are not even written anew. Where landings are
 * chosen freely, a hook's jump is one word, which changes as a whole.
 */
bool stub_pages_write(const struct stub_pages *pages)
{
    const size_t unit = diversion_reach ? sizeof(uint32_t) : 1;

    VECTOR_FOR_EACH(each, &pages->pages) {
        const struct stub_page *page = *each;

        for (size_t start = 0, end; start < arch_page_bytes(); start = end + unit) {
            for (end = start; is_to_write(page, end, unit, end > start);)
                end += unit;
            if (end > start && pwrite(pages->memory, page->planned + start, end - start,
                                      (off_t)(page->address + start)) != (ssize_t)(end - start))
                return false;
        }
    }
    return true;
}

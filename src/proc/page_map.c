#include "proc/page_map.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "arch/pages.h"
#include "base/text.h"
#include "proc/procfs.h"

enum {
    ENTRIES_AT_ONCE = 4096,
    REGIONS_AT_ONCE = 1024,
    PAGES_AT_ONCE = 1 << 16,
    /* Reading this many takes a few milliseconds, and then it pays to look for holes. */
    MANY_EMPTY_ENTRIES = 1 << 20,
};

#define SLICE_BYTES (ENTRIES_AT_ONCE * arch_page_bytes())
#define ENTRY_PRESENT (UINT64_C(1) << 63)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_OF_A_FILE (UINT64_C(1) << 61)
#define ENTRY_EXCLUSIVE (UINT64_C(1) << 56)
#define ENTRY_FRAME ((UINT64_C(1) << 55) - 1)

/* The kernel's PAGEMAP_SCAN, which older headers lack. */
struct scan_request {
    uint64_t size;
    uint64_t flags;
    uint64_t start;
    uint64_t end;
    uint64_t reached;
    uint64_t regions;
    uint64_t region_room;
    uint64_t max_pages;
    uint64_t inverted;
    uint64_t all_of;
    uint64_t any_of;
    uint64_t reported;
};

struct scanned_region {
    struct span span;
    uint64_t categories;
};

enum page_category {
    PAGE_OF_A_FILE = 1 << 2,
    PAGE_PRESENT = 1 << 3,
    PAGE_SWAPPED = 1 << 4,
    PAGE_OF_ZEROS = 1 << 5,
};

#define SCAN_PAGES _IOWR('f', 16, struct scan_request)

bool page_map_open(struct page_map *map, uint32_t tid, struct error *error)
{
    *map = (struct page_map){tid, proc_open(tid, "pagemap", O_RDONLY), .can_scan = true};
    return map->descriptor >= 0 ||
           error_set_cause(error, errno, "cannot read /proc/%u/pagemap: %s", tid, strerror(errno));
}

void page_map_close(struct page_map *map)
{
    cleanup_descriptor(&map->descriptor);
    map->descriptor = -1;
    vector_free(&map->holes);
}

/* Returns where it got to, or 0 if it failed. */
static uint64_t scan_pages(const struct page_map *map, struct span range, unsigned also,
                           span_list *found)
{
    struct scanned_region regions[REGIONS_AT_ONCE];
    uint64_t unwanted = PAGE_OF_ZEROS | (also & PAGES_OF_FILES ? 0 : PAGE_OF_A_FILE);
    struct scan_request request = {.size = sizeof(request),
                                   .start = range.start,
                                   .end = range.end,
                                   .regions = (uintptr_t)regions,
                                   .region_room = ARRAY_LENGTH(regions),
                                   .max_pages = PAGES_AT_ONCE,
                                   .inverted = unwanted,
                                   .all_of = unwanted,
                                   .any_of =
                                       PAGE_PRESENT | (also & PAGES_IN_SWAP ? PAGE_SWAPPED : 0)};
    int count = ioctl(map->descriptor, SCAN_PAGES, &request);

    for (int i = 0; i < count; i++)
        vector_push(found, regions[i].span);
    /* Some kernels name an earlier address than the last region's end. */
    return count < 0 ? 0 : MAX(request.reached, count ? regions[count - 1].span.end : 0);
}

/* Returns how many it has read. */
static size_t read_entries(const struct page_map *map, struct span range, uint64_t *entries)
{
    size_t count = MIN((range.end - range.start) / arch_page_bytes(), (uint64_t)ENTRIES_AT_ONCE);
    ssize_t length = pread(map->descriptor, entries, count * sizeof(*entries),
                           (off_t)(range.start / arch_page_bytes() * sizeof(*entries)));

    return length > 0 ? (size_t)length / sizeof(*entries) : 0;
}

/* A mapping's pages, as smaps counts them. */
struct occupancy {
    struct span span;
    int64_t own;
    int64_t shared;
    int64_t swapped;
};

/*
 * Reads inward from both ends, until it has met every page that the mapping has. The rest is a
 * hole. Pages that are shared with a fork cannot be counted off: they look like the kernel's zero
 * page.
 */
static struct span find_hole(const struct page_map *map, struct occupancy left)
{
    uint64_t entries[ENTRIES_AT_ONCE];
    struct span *hole = &left.span;

    for (bool from_end = false; left.own > 0 || left.swapped > 0 || left.shared; from_end ^= true) {
        if (left.shared || hole->end - hole->start <= SLICE_BYTES ||
            (map->should_stop && map->should_stop(map->context)))
            return (struct span){0};

        uint64_t start = from_end ? hole->end - SLICE_BYTES : hole->start;
        size_t count = read_entries(map, (struct span){start, hole->end}, entries);

        for (size_t i = 0; i < count; i++) {
            left.own -= (entries[i] & ENTRY_PRESENT) && (entries[i] & ENTRY_EXCLUSIVE);
            left.swapped -= (entries[i] & ENTRY_SWAPPED) != 0;
        }
        *hole = from_end ? (struct span){hole->start, start}
                         : (struct span){start + SLICE_BYTES, hole->end};
    }
    return *hole;
}

/* Each mapping has a line of addresses, then lines such as "Swap: 8 kB", and last its flags. */
static void find_holes(struct page_map *map)
{
    AUTO_FREE char *text = proc_read(map->tid, "smaps", NULL);
    struct occupancy mapping = {0};

    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");
        char *after = line + strcspn(line, ": ");
        int64_t pages =
            *after == ':' ? strtoll(after + 1, NULL, 10) * 1024 / (int64_t)arch_page_bytes() : 0;

        if (*after == ' ') {
            mapping = (struct occupancy){.span.start = strtoull(line, &after, 16)};
            mapping.span.end = strtoull(after + 1, NULL, 16);
        }
        mapping.own += text_starts_with(line, "Private_") ? pages : 0;
        mapping.shared += text_starts_with(line, "Shared_") ? pages : 0;
        mapping.swapped += text_starts_with(line, "Swap:") ? pages : 0;
        if (text_starts_with(line, "VmFlags:") &&
            mapping.span.end - mapping.span.start > SLICE_BYTES)
            vector_push(&map->holes, find_hole(map, mapping));
    }
    span_list_merge(&map->holes);
    map->knows_holes = true;
}

/*
 * A page that was read but never written is the kernel's one page of zeros, and takes no memory.
 * Returns that page's frame, or 0 without CAP_SYS_ADMIN.
 */
static uint64_t find_frame_of_zeros(void)
{
    AUTO_CLOSE int own = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    uint64_t entry = 0;

    if (page == MAP_FAILED)
        return 0;
    read_entries(&(struct page_map){.descriptor = own},
                 (struct span){(uintptr_t)page, (uintptr_t)page + arch_page_bytes()}, &entry);
    munmap(page, 1);
    return entry & ENTRY_FRAME;
}

static bool is_of_zeros(struct page_map *map, uint64_t entry)
{
    if ((entry & (ENTRY_PRESENT | ENTRY_EXCLUSIVE)) != ENTRY_PRESENT || !(entry & ENTRY_FRAME))
        return false;
    map->frame_of_zeros = map->frame_of_zeros ?: find_frame_of_zeros();
    return (entry & ENTRY_FRAME) == map->frame_of_zeros;
}

static uint64_t list_pages(struct page_map *map, struct span range, unsigned also, span_list *found)
{
    uint64_t entries[ENTRIES_AT_ONCE];

    if (!map->knows_holes && map->empty_entries > MANY_EMPTY_ENTRIES)
        find_holes(map);

    const struct span *hole = span_list_from(&map->holes, range.start);
    if (hole && hole->start <= range.start)
        return MIN(hole->end, range.end);

    size_t count = read_entries(map, range, entries);
    uint64_t at = range.start;

    for (size_t i = 0; i < count; i++, at += arch_page_bytes()) {
        if (!(entries[i] & (ENTRY_PRESENT | (also & PAGES_IN_SWAP ? ENTRY_SWAPPED : 0))) ||
            ((entries[i] & ENTRY_OF_A_FILE) && !(also & PAGES_OF_FILES)) ||
            is_of_zeros(map, entries[i]))
            map->empty_entries++;
        else if (found->count && vector_last(found)->end == at)
            vector_last(found)->end += arch_page_bytes();
        else
            vector_push(found, (struct span){at, at + arch_page_bytes()});
    }
    return count ? at : range.end;
}

static struct span whole_pages(struct span range)
{
    return (struct span){range.start - range.start % arch_page_bytes(),
                         roundup(range.end, arch_page_bytes())};
}

uint64_t page_map_find(struct page_map *map, struct span range, unsigned also, span_list *found)
{
    const struct span whole = whole_pages(range);
    const size_t first = found->count;
    uint64_t reached = map->can_scan ? scan_pages(map, whole, also, found) : 0;

    map->can_scan = reached > whole.start;
    if (!map->can_scan)
        reached = list_pages(map, whole, also, found);
    /* The range may begin and end inside a large page. */
    if (found->count > first)
        found->items[first].start = MAX(found->items[first].start, range.start);
    if (found->count && vector_last(found)->end == whole.end)
        vector_last(found)->end = range.end;
    return MIN(reached, range.end);
}

bool page_map_shares_with_fork(const struct page_map *map, struct span range)
{
    const uint64_t flags = ENTRY_PRESENT | ENTRY_OF_A_FILE | ENTRY_EXCLUSIVE;
    uint64_t entries[ENTRIES_AT_ONCE];
    size_t count;

    for (range = whole_pages(range);
         range.start < range.end && (count = read_entries(map, range, entries));
         range.start += count * arch_page_bytes()) {
        for (size_t i = 0; i < count; i++) {
            if ((entries[i] & flags) == ENTRY_PRESENT)
                return true;
        }
    }
    return false;
}

bool page_map_is_alive(const struct page_map *map)
{
    uint64_t entry;

    return read_entries(map, (struct span){0, arch_page_bytes()}, &entry) == 1;
}

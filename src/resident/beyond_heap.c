#include "resident/beyond_heap.h"

#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"
#include "proc/cgroup.h"
#include "proc/memory_files.h"
#include "wire/spliced.h"

enum {
    SMALLEST_PART = 64 << 10,
    MOST_GATE_CODE = 256 << 10,
};

/* The resident bytes of the mappings, by what they are. */
struct mapped_sums {
    uint64_t anonymous;
    uint64_t modules; /* the part of that which lies in programs and libraries */
    uint64_t shared;
    uint64_t gate; /* memtrace's own, which the kernel counts as shared memory */
};

static bool is_gates(const struct proc_mapping *mapping)
{
    return text_starts_with(mapping->path, SPLICED_PATH_PREFIX SPLICED_FILE_PREFIX);
}

/* By the names that the kernel gives it, and the usual folder. */
static bool is_shared_memory(const struct proc_mapping *mapping)
{
    static const char *const names[] = {"/memfd:", "/SYSV", "/dev/zero", "/dev/shm/",
                                        "[anon_shmem"};

    for (size_t i = 0; mapping->shared && i < ARRAY_LENGTH(names); i++) {
        if (text_starts_with(mapping->path, names[i]))
            return true;
    }
    return false;
}

/* The list of pages leaves out code. The gate has only a little of that. */
static uint64_t count_code(const struct process_image *image, struct span range)
{
    uint64_t bytes = 0;

    for (uint64_t page = range.start; page < MIN(range.end, range.start + MOST_GATE_CODE);
         page += ARCH_MIN_PAGE_BYTES)
        bytes += image->has_page(image->memory.context, page) ? ARCH_MIN_PAGE_BYTES : 0;
    return bytes;
}

static struct mapped_sums sum_mappings(const struct resident_pages *pages,
                                       const span_list *explained, resident_parts *largest)
{
    struct mapped_sums sums = {0};

    VECTOR_FOR_EACH(mapping, &pages->image->maps.mappings) {
        struct span whole = {mapping->start, mapping->end};
        uint64_t bytes = pages_count(pages, whole);

        if (is_gates(mapping)) {
            sums.gate += mapping->shared     ? bytes
                         : mapping->writable ? 0
                                             : count_code(pages->image, whole);
            continue;
        }
        if (mapping->shared && !is_shared_memory(mapping))
            continue;
        *(mapping->shared ? &sums.shared : &sums.anonymous) += bytes;
        if (bytes && mapping->inode && !mapping->shared &&
            proc_mapping_is_of_module(&pages->image->maps, mapping))
            sums.modules += bytes;
        for (const struct span *part = span_list_from(explained, whole.start);
             part && part <= vector_last(explained) && part->start < whole.end; part++)
            bytes -= pages_count(
                pages, (struct span){MAX(part->start, whole.start), MIN(part->end, whole.end)});
        if (bytes >= SMALLEST_PART)
            resident_parts_offer(largest, *mapping->path ? mapping->path : NULL, mapping->start,
                                 bytes);
    }
    return sums;
}

static void list_open_files(uint32_t tid, struct resident *resident)
{
    struct memory_files files = memory_files_list(tid);

    WORD_MAP_FOR_EACH(file, &files.files) {
        AUTO_FREE char *name = memory_file_name(tid, file);

        resident->open_file_bytes += file->bytes;
        resident_parts_offer(&resident->open_files, name, file->descriptor, file->bytes);
    }
    if (files.reached_limit)
        vector_push(&resident->gaps,
                    string_format("open files in memory were counted only up to the limit of %s",
                                  format_count(MEMORY_FILES_LIMIT).text));
    memory_files_free(&files);
}

/*
 * The kernel's own counts are the ones that users know, so the parts are made to add up to them.
 * Only what the process has touched since they were read comes on top.
 */
static void ask_kernel(uint32_t tid, const struct proc_status *status,
                       const struct mapped_sums *sums, struct resident *resident)
{
    AUTO_FREE char *cgroups = proc_read(tid, "cgroup", NULL);
    uint64_t limit = cgroups ? cgroup_memory_limit("/sys/fs/cgroup", cgroups) : UINT64_MAX;
    uint64_t anonymous = MAX(status->memory.anonymous, sums->anonymous);

    resident->is_known = status->has_memory;
    resident->mapped = anonymous - MIN(resident->heap + resident->stacks, anonymous);
    /* What the list lacks was written and then protected, as the loader does after relocating. */
    resident->module_data = sums->modules + anonymous - sums->anonymous;
    resident->shared = status->memory.shared - MIN(sums->gate, status->memory.shared);
    resident->files = status->memory.files;
    resident->swapped = status->memory.swapped;
    resident->threads = status->threads;
    resident->limit = limit == UINT64_MAX ? 0 : limit;
    if (status->memory.huge)
        vector_push(
            &resident->gaps,
            string_format("it also has %s of hugetlbfs pages, which do not count as resident",
                          format_size(status->memory.huge).text));
    list_open_files(tid, resident);
}

void beyond_heap_measure(const struct look_request *request, const struct proc_status *status,
                         const struct resident_pages *pages, const span_list *explained,
                         struct resident *resident)
{
    struct mapped_sums sums = sum_mappings(pages, explained, &resident->mappings);

    if (request->tid) {
        ask_kernel(request->tid, status, &sums, resident);
    } else {
        resident->is_known = resident->is_from_core = true;
        resident->mapped = sums.anonymous - MIN(resident->heap + resident->stacks, sums.anonymous);
        resident->module_data = sums.modules;
        resident->shared = sums.shared;
        resident->threads = request->image->threads.count;
    }
    resident->total =
        resident->heap + resident->stacks + resident->mapped + resident->shared + resident->files;
}

static int compare_touches(const void *left, const void *right)
{
    const struct touch *a = left;
    const struct touch *b = right;

    return ORDER(a->address, b->address) ?: ORDER(b->time_ns, a->time_ns);
}

/*
 * One fault can bring in a huge page. Had its pages come one by one, there would be several samples
 * among them.
 */
static void weigh_huge_pages(const struct resident_pages *pages, touch_list *touches)
{
    const uint64_t page = pages->image->page_bytes;
    const uint64_t huge = page / 8 * page;

    VECTOR_FOR_EACH(touch, touches) {
        uint64_t start = touch->address - touch->address % huge;

        if (touch->bytes <= huge / 8 && (touch == touches->items || touch[-1].address < start) &&
            (touch == vector_last(touches) || touch[1].address >= start + huge) &&
            pages_count(pages, (struct span){start, start + huge}) == huge)
            touch->bytes *= huge / page;
    }
}

touch_list beyond_heap_keep_touches(const struct resident_pages *pages, const span_list *explained,
                                    const touch_list *touches)
{
    touch_list kept = {0};
    size_t count = 0;

    VECTOR_FOR_EACH(touch, touches) {
        const struct proc_mapping *mapping = proc_maps_find(&pages->image->maps, touch->address);

        if (mapping && !is_gates(mapping) && !span_list_holds(explained, touch->address) &&
            span_list_holds(&pages->spans, touch->address))
            vector_push(&kept, *touch);
    }
    /* A page that was given back and touched again counts for whoever did that last. */
    vector_sort(&kept, compare_touches);
    VECTOR_FOR_EACH(touch, &kept) {
        if (!count || touch->address != kept.items[count - 1].address)
            kept.items[count++] = *touch;
    }
    kept.count = count;
    weigh_huge_pages(pages, &kept);
    return kept;
}

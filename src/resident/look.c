#include <sys/param.h>

#include "base/units.h"
#include "resident/beyond_heap.h"
#include "resident/chunk_tally.h"
#include "resident/thread_stacks.h"

typedef void heap_reader(struct resident_pages *pages, const struct allocator_home *home,
                         struct heap_reading *reading);

static heap_reader *const readers[KEEPER_COUNT] = {
    [KEEPER_JEMALLOC] = jemalloc_read,
    [KEEPER_TCMALLOC] = tcmalloc_read,
    [KEEPER_MIMALLOC] = mimalloc_read,
};

struct looking {
    const struct look_request *request;
    struct resident_pages pages;
    struct look look;
    span_list explained;   /* merged: the stacks, and the heaps that have been read */
    uint64_t largest_heap; /* of one allocator */
    bool has_read_glibc;
};

static void explain(struct looking *looking, const span_list *memory)
{
    vector_append(&looking->explained, memory->items, memory->count);
    span_list_merge(&looking->explained);
}

/* Returns how many there are. */
static size_t measure_stacks(struct looking *looking)
{
    struct resident *resident = &looking->look.resident;
    span_list stacks = thread_stacks_find(&looking->pages);
    size_t count = stacks.count;

    explain(looking, &stacks);
    vector_free(&stacks);
    resident->stacks = pages_count_all(&looking->pages, &looking->explained);
    VECTOR_FOR_EACH(span, &looking->explained)
        resident->stacks_reserved += span->end - span->start;
    return count;
}

static void add_reading(struct looking *looking, enum heap_keeper keeper,
                        struct heap_reading *reading)
{
    struct resident *resident = &looking->look.resident;

    /* A program may run a thread on a block. */
    span_list_subtract(&reading->memory, &looking->explained);

    uint64_t bytes = pages_count_all(&looking->pages, &reading->memory);
    uint64_t free_bytes = MIN(reading->free_bytes, bytes);

    resident->heap += bytes;
    resident->heap_free += free_bytes;
    resident->heap_releasable += MIN(reading->releasable_bytes, free_bytes);
    resident->knows_free &= reading->knows_free;
    if (bytes > looking->largest_heap) {
        looking->largest_heap = bytes;
        resident->keeper = keeper;
    }
    if (reading->gap)
        string_list_add_once(&resident->gaps, reading->gap);
    explain(looking, &reading->memory);
    vector_free(&reading->memory);
}

static void read_glibc(struct looking *looking, const struct allocator_home *home)
{
    struct glibc_heap heap = {&looking->pages, looking->request->deadline_ns, .is_late = false};
    struct heap_reading reading = {0};

    glibc_find_arenas(&heap, home->extent);
    if (heap.arenas) {
        glibc_find_mapped_chunks(&heap, &looking->explained);
        chunk_tally_take(&heap, looking->request, &looking->look, &reading);
        add_reading(looking, KEEPER_GLIBC, &reading);
        looking->has_read_glibc = true;
    }
    glibc_heap_free(&heap);
}

/* Returns false for an allocator whose records are not understood. */
static bool read_heap(struct looking *looking, const struct allocator_home *home)
{
    enum heap_keeper keeper = KEEPER_GLIBC;
    struct heap_reading reading = {0};

    while (keeper < KEEPER_COUNT && strcmp(heap_keeper_names[keeper], home->name) != 0)
        keeper++;
    if (keeper == KEEPER_GLIBC && !looking->has_read_glibc)
        read_glibc(looking, home);
    if (keeper > KEEPER_GLIBC && keeper < KEEPER_COUNT) {
        readers[keeper](&looking->pages, home, &reading);
        add_reading(looking, keeper, &reading);
    }
    return keeper < KEEPER_COUNT;
}

static void measure_heaps(struct looking *looking)
{
    struct resident *resident = &looking->look.resident;
    const struct proc_mapping *of_break =
        proc_maps_find_named(&looking->pages.image->maps, "[heap]");

    resident->knows_free = true;
    VECTOR_FOR_EACH(home, &looking->request->hints->homes) {
        if (read_heap(looking, home))
            continue;
        resident->knows_free = false;
        vector_push(
            &resident->gaps,
            string_format("the %s allocator's records cannot be read, so its heap counts as "
                          "mapped memory",
                          home->name));
    }
    if (resident->heap || !resident->knows_free || looking->request->hints->runtime == RUNTIME_GO ||
        (looking->request->hints->homes.count && !of_break))
        return;
    resident->knows_free = false;
    string_list_add_once(
        &resident->gaps,
        "no heap of a known allocator was found, so any heap counts as mapped memory");
}

static void note_untouched(struct looking *looking, uint32_t site, struct span span, bool is_summed)
{
    const struct proc_maps *maps = &looking->pages.image->maps;
    uint64_t untouched = span.end - span.start - pages_count(&looking->pages, span);

    if (!untouched && !is_summed)
        return;

    struct looked_site *looked = look_site(&looking->look, site);

    if (untouched && !(proc_maps_find(maps, span.start) && proc_maps_find(maps, span.end - 1))) {
        looked->has_moved_on = true;
        return;
    }
    looked->residence.untouched_bytes += untouched;
    looked->measured_bytes += is_summed ? span.end - span.start : 0;
}

/* A block of less than a page has at least its neighbours' headers around it. */
static void measure_sites(struct looking *looking)
{
    const struct traced_memory *traced = &looking->request->traced;

    looking->look.knows_blocks = traced->blocks != NULL;
    for (size_t i = 0; traced->blocks && i < traced->blocks->count; i++) {
        const struct listed_block *block = &traced->blocks->items[i];
        uint64_t address = block->address;

        if (block->size >= ARCH_MIN_PAGE_BYTES || traced->are_samples)
            note_untouched(looking, block->site, (struct span){address, address + block->size},
                           traced->are_samples);
    }
    for (size_t i = 0; traced->mappings && i < traced->mappings->count; i++)
        note_untouched(looking, traced->mappings->items[i].site, traced->mappings->items[i].span,
                       true);
    if (traced->touches)
        looking->look.touches =
            beyond_heap_keep_touches(&looking->pages, &looking->explained, traced->touches);
}

static void check_for_change(struct looking *looking, const struct proc_memory *before)
{
    enum {
        NOTABLE_BYTES = 4 << 20
    };
    struct proc_status status;

    if (!looking->request->tid || !proc_read_status(looking->request->tid, &status) ||
        !status.has_memory)
        return;

    uint64_t change = MAX(status.memory.anonymous, before->anonymous) -
                      MIN(status.memory.anonymous, before->anonymous);

    if (change > MAX(NOTABLE_BYTES, before->anonymous / 8))
        vector_push(&looking->look.resident.gaps,
                    string_format("it changed by %s while it was being read, so the split is rough",
                                  format_size(change).text));
}

struct look look_take(const struct look_request *request)
{
    struct proc_status status = {0};

    if (request->tid)
        proc_read_status(request->tid, &status);

    struct looking looking = {request, pages_list(request->image), .largest_heap = 0};
    struct resident *resident = &looking.look.resident;
    size_t stacks = measure_stacks(&looking);

    measure_heaps(&looking);
    measure_sites(&looking);
    beyond_heap_measure(request, &status, &looking.pages, &looking.explained, resident);
    check_for_change(&looking, &status.memory);
    resident->ended_stacks = stacks - MIN(stacks, resident->threads);
    resident->runtime = request->hints->runtime;
    if (!resident->knows_free)
        resident->heap_free = resident->heap_releasable = resident->arena_free = 0;
    if (!resident->is_known || image_should_stop(request->image))
        look_free(&looking.look);
    pages_free(&looking.pages);
    vector_free(&looking.explained);
    return looking.look;
}

void look_free(struct look *look)
{
    resident_free(&look->resident);
    older_free(&look->older);
    word_map_free(&look->sites);
    vector_free(&look->touches);
    vector_free(&look->busy_threads);
    vector_free(&look->older_blocks);
    vector_free(&look->not_roots);
    *look = (struct look){0};
}

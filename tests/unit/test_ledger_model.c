/* The ledger against a model that recomputes everything, on seeded random events. */
#include "ledger/ledger.h"
#include "unit.h"

enum {
    SEEDS = 100,
    STEPS = 2500,
    SLOTS = 96, /* heap blocks lie at multiples of a stride, which is SLOT_BYTES or more */
    SLOT_BYTES = 8192,
    PAGES = 64,
    PAGE = 4096,
    STACKS = 40,
    THREADS = 3,
    HISTORY = 16,
    PROCESSES = 5,
    STEP_NS = 1000000,
    FIRST_INTERVAL_NS = 8000000,
};

#define HEAP_BASE UINT64_C(0x10000000)
#define MAP_BASE UINT64_C(0x70000000)

struct model_block {
    bool live;
    uint64_t size;
    uint64_t id;
    uint32_t stack;
    uint32_t tid;
    uint64_t closed_at_step; /* 0 once it has been forgotten */
};

struct model_page {
    uint64_t mapping; /* 0 if unmapped */
    uint64_t bytes;
    uint32_t stack;
};

struct model {
    struct model_block blocks[SLOTS];
    struct model_page pages[PAGES];
    struct site_figures sites[STORAGE_POOLED][STACKS + 1];
    uint64_t peaks[STORAGE_POOLED];
    uint64_t newest_id[THREADS];
    uint64_t findings[FINDING_KIND_COUNT];
    uint64_t untracked_frees;
    uint64_t last_id;
    uint64_t step;
    bool seen_all;
    struct growth_history histories[STORAGE_POOLED][STACKS + 1];
    struct growth_clock clock;
    uint64_t start_ns;
    uint64_t stride;
    struct ledger *ledger; /* NULL if the model is not in use */
    bool has_ended;
    uint64_t seed;
};

static uint64_t address_of(const struct model *model, size_t slot)
{
    return HEAP_BASE + slot * model->stride;
}

/* Writes every site at every sample. */
static void take_samples(struct model *model)
{
    struct growth_clock *clock = &model->clock;

    while (model->step * STEP_NS >= model->start_ns + clock->count * clock->interval_ns) {
        bool is_full = clock->count == GROWTH_SAMPLES;

        if (is_full)
            *clock = (struct growth_clock){2 * clock->interval_ns, .count = GROWTH_SAMPLES / 2};
        for (size_t storage = 0; storage < STORAGE_POOLED; storage++) {
            for (size_t i = 0; i <= STACKS; i++) {
                uint64_t *samples = model->histories[storage][i].live_bytes;

                if (is_full)
                    growth_halve(samples);
                samples[clock->count] = model->sites[storage][i].tally.live_bytes;
            }
        }
        clock->count++;
    }
}

static void send(struct model *model, enum event_kind kind, uint32_t tid, uint64_t address,
                 uint64_t size, uint32_t stack)
{
    take_samples(model);
    ledger_apply(model->ledger, &(struct event){kind, tid, model->step * STEP_NS, address, size,
                                                .stack = {stack}});
}

static void note_peak(struct model *model, enum storage storage)
{
    uint64_t live = 0;

    for (size_t i = 0; i <= STACKS; i++)
        live += model->sites[storage][i].tally.live_bytes;
    if (live <= model->peaks[storage])
        return;
    model->peaks[storage] = live;
    for (size_t i = 0; i <= STACKS; i++)
        model->sites[storage][i].bytes_at_peak = model->sites[storage][i].tally.live_bytes;
}

static void count_allocation(struct model *model, enum storage storage, uint32_t stack,
                             uint64_t size)
{
    struct tally *tally = &model->sites[storage][stack].tally;

    tally->allocations++;
    tally->allocated_bytes += size;
    tally->live_blocks++;
    tally->live_bytes += size;
    note_peak(model, storage);
}

static void model_allocate(struct model *model, size_t slot, uint32_t tid, uint64_t size,
                           uint32_t stack)
{
    model->blocks[slot] = (struct model_block){true, size, ++model->last_id, stack, tid, 0};
    model->newest_id[tid] = model->last_id;
    count_allocation(model, STORAGE_MALLOC, stack, size);
}

static void model_close(struct model *model, size_t slot)
{
    struct model_block *block = &model->blocks[slot];
    struct site_figures *site = &model->sites[STORAGE_MALLOC][block->stack];
    struct model_block *oldest = block;
    size_t remembered = 0;

    site->tally.frees++;
    site->tally.live_blocks--;
    site->tally.live_bytes -= block->size;
    site->temporary += model->newest_id[block->tid] == block->id;
    block->live = false;
    block->closed_at_step = model->step;
    for (struct model_block *other = model->blocks; other < model->blocks + SLOTS; other++) {
        remembered += other->closed_at_step != 0;
        if (other->closed_at_step && other->closed_at_step < oldest->closed_at_step)
            oldest = other;
    }
    if (remembered > HISTORY)
        oldest->closed_at_step = 0;
}

static void model_bad_free(struct model *model, size_t slot, uint64_t offset)
{
    const struct model_block *block = &model->blocks[slot];

    if (!offset && block->closed_at_step)
        model->findings[FINDING_DOUBLE_FREE]++;
    else if (!model->seen_all)
        model->untracked_frees++;
    else if (block->live && offset < block->size)
        model->findings[FINDING_INTERIOR_FREE]++;
    else
        model->findings[FINDING_UNKNOWN_FREE]++;
}

static void heap_step(struct model *model, uint32_t tid, uint32_t stack)
{
    size_t slot = random_below(&model->seed, SLOTS);
    size_t other = random_below(&model->seed, SLOTS);
    uint64_t address = address_of(model, slot);
    uint64_t size = random_below(&model->seed, SLOT_BYTES);
    uint64_t choice = random_below(&model->seed, 100);

    if (choice < 5) {
        uint64_t offset = model->blocks[slot].live || choice < 2 ? 1 + size / 2 : 0;

        send(model, EVENT_FREED, tid, address + offset, 0, 1);
        model_bad_free(model, slot, offset);
    } else if (!model->blocks[slot].live) {
        send(model, EVENT_ALLOCATED, tid, address, size, stack);
        model_allocate(model, slot, tid, size, stack);
    } else if (choice < 70) {
        send(model, EVENT_FREED, tid, address, 0, 1);
        model_close(model, slot);
    } else {
        bool fails = choice < 75;

        other = model->blocks[other].live ? slot : other;
        send(model, EVENT_REALLOC_BEGUN, tid, address, 0, stack);
        send(model, EVENT_REALLOC_ENDED, tid, fails ? 0 : address_of(model, other), size + 1, 0);
        if (!fails) {
            model_close(model, slot);
            model_allocate(model, other, tid, size + 1, stack);
        }
    }
}

static void model_unmap(struct model *model, size_t first, size_t count)
{
    for (struct model_page *page = model->pages + first; page < model->pages + first + count;
         page++) {
        struct tally *tally = &model->sites[STORAGE_MAPPED][page->stack].tally;
        uint64_t mapping = page->mapping;
        bool ended = mapping != 0;

        tally->live_bytes -= page->bytes;
        *page = (struct model_page){0};
        for (size_t i = 0; i < PAGES; i++)
            ended &= model->pages[i].mapping != mapping;
        tally->frees += ended;
        tally->live_blocks -= ended;
    }
}

static void mapping_step(struct model *model, uint32_t tid, uint32_t stack)
{
    size_t first = random_below(&model->seed, PAGES - 16);
    size_t source = random_below(&model->seed, PAGES - 2);
    uint64_t size = 1 + random_below(&model->seed, (uint64_t)16 * PAGE);
    size_t count = (size + PAGE - 1) / PAGE;
    uint64_t choice = random_below(&model->seed, 10);
    bool adds = choice < 4;

    if (choice < 8) {
        send(model, adds ? EVENT_MAPPED : EVENT_UNMAPPED, tid, MAP_BASE + first * PAGE, size,
             stack);
    } else {
        send(model, EVENT_REMAP_BEGUN, tid, MAP_BASE + source * PAGE, (uint64_t)2 * PAGE, stack);
        send(model, EVENT_REMAP_ENDED, tid, MAP_BASE + first * PAGE, size, 0);
        adds = model->pages[source].mapping != 0;
        model_unmap(model, source, adds ? 2 : 0);
    }
    model_unmap(model, first, count);
    for (size_t i = 0; adds && i < count; i++)
        model->pages[first + i] =
            (struct model_page){model->step, i + 1 < count ? PAGE : size - i * PAGE, stack};
    if (adds)
        count_allocation(model, STORAGE_MAPPED, stack, size);
}

static void drop_step(struct model *model)
{
    send(model, EVENT_DROPPED, 0, 0, 1, 0);
    model->seen_all = false;
    for (size_t i = 0; i < SLOTS; i++)
        model->blocks[i].closed_at_step = 0;
}

static void fork_step(const struct model *parent, struct model *model)
{
    *model = *parent;
    model->seed += model->step;
    model->start_ns = model->step * STEP_NS;
    model->ledger = ledger_fork(parent->ledger, model->start_ns);
    model->clock = (struct growth_clock){.interval_ns = FIRST_INTERVAL_NS};
    memset(model->histories, 0, sizeof(model->histories));
    memset(model->findings, 0, sizeof(model->findings));
    memset(model->newest_id, 0, sizeof(model->newest_id));
    model->untracked_frees = 0;
    for (enum storage storage = 0; storage < STORAGE_POOLED; storage++) {
        for (size_t i = 0; i <= STACKS; i++) {
            struct tally tally = model->sites[storage][i].tally;

            model->sites[storage][i] = (struct site_figures){
                .tally = {.live_blocks = tally.live_blocks, .live_bytes = tally.live_bytes}};
        }
        model->peaks[storage] = 0;
        note_peak(model, storage);
    }
}

static void compare_histories(const struct model *model, const struct ledger_summary *summary)
{
    static const struct growth_history zeros;

    /* A process that ends too soon for a verdict keeps no samples. */
    if (model->has_ended && !summary->figures.clock.count)
        return;
    assert_int_equal(summary->figures.clock.count, model->clock.count);
    VECTOR_FOR_EACH(site, &summary->sites)
        assert_memory_equal(site->history ?: &zeros,
                            &model->histories[site->storage][site->stack.value], sizeof(zeros));
}

static void compare_contents(const struct model *model, bool consume)
{
    struct ledger_contents contents = ledger_list_contents(model->ledger, consume, false);
    size_t live = 0;
    size_t freed = 0;

    for (size_t slot = 0; slot < SLOTS; slot++) {
        freed += model->blocks[slot].closed_at_step && !model->seen_all;
        if (!model->blocks[slot].live)
            continue;
        assert_true(live < contents.blocks.count);
        assert_int_equal(contents.blocks.items[live].address, address_of(model, slot));
        assert_int_equal(contents.blocks.items[live++].size, model->blocks[slot].size);
    }
    assert_int_equal(contents.blocks.count, live);
    assert_int_equal(contents.freed.count, freed);
    ledger_contents_free(&contents);
}

static void compare(const struct model *model)
{
    struct ledger_summary summary = ledger_summarize(model->ledger, model->step * STEP_NS);
    struct site_figures sites[STORAGE_POOLED][STACKS + 1] = {0};
    struct site_figures sums[STORAGE_POOLED] = {0};
    uint64_t findings[FINDING_KIND_COUNT] = {0};
    uint64_t highest = 0;

    VECTOR_FOR_EACH(site, &summary.sites) {
        sites[site->storage][site->stack.value] = site->figures;
        site_figures_add(&sums[site->storage], &site->figures);
    }
    assert_memory_equal(sites, model->sites, sizeof(sites));
    for (size_t storage = 0; storage < STORAGE_POOLED; storage++) {
        assert_memory_equal(&summary.figures.totals[storage].tally, &sums[storage].tally,
                            sizeof(struct tally));
        assert_int_equal(summary.figures.totals[storage].peak_bytes, model->peaks[storage]);
    }
    VECTOR_FOR_EACH(finding, &summary.findings)
        findings[finding->figures.kind] += finding->figures.count;
    assert_memory_equal(findings, model->findings, sizeof(findings));
    assert_int_equal(summary.figures.untracked_frees, model->untracked_frees);
    compare_histories(model, &summary);

    assert_between(summary.timeline.count, 2, TIMELINE_MAX_POINTS);
    VECTOR_FOR_EACH(point, &summary.timeline) {
        assert_true(point == summary.timeline.items || point[-1].time_ns < point->time_ns);
        highest = point->heap_bytes > highest ? point->heap_bytes : highest;
    }
    assert_int_equal(highest, model->peaks[STORAGE_MALLOC]);
    ledger_summary_free(&summary);
}

static void end_step(struct model *model)
{
    compare_contents(model, model->step % 2);
    send(model, EVENT_PROCESS_ENDED, 0, 0, 0, 0);
    model->has_ended = true;
}

static bool is_running(const struct model *model)
{
    return model->ledger && !model->has_ended;
}

static void destroy(struct model *model)
{
    if (is_running(model))
        end_step(model);
    if (model->ledger)
        compare(model);
    ledger_destroy(model->ledger);
    model->ledger = NULL;
}

/* `other` is some other process, which may be running, ended or unused. */
static void step(struct model *model, struct model *other)
{
    uint32_t tid = (uint32_t)random_below(&model->seed, THREADS);
    uint32_t stack = 1 + (uint32_t)random_below(&model->seed, STACKS);
    uint64_t choice = random_below(&model->seed, 2000);

    if (choice < 2) {
        drop_step(model);
    } else if (choice < 12) {
        destroy(other);
        fork_step(model, other);
    } else if (choice < 18 && is_running(other)) {
        end_step(other);
    } else if (choice < 400) {
        mapping_step(model, tid, stack);
    } else {
        heap_step(model, tid, stack);
    }
}

static void run_family(struct model *models, uint64_t seed)
{
    for (uint64_t now = 1; now <= STEPS; now++) {
        size_t index = random_below(&seed, PROCESSES);

        while (!is_running(&models[index]))
            index = (index + 1) % PROCESSES;
        for (size_t i = 0; i < PROCESSES; i++)
            models[i].step = now;
        step(&models[index], &models[(index + 1 + random_below(&seed, PROCESSES - 1)) % PROCESSES]);
        for (size_t i = 0; now % 100 == 0 && i < PROCESSES; i++) {
            if (models[i].ledger)
                compare(&models[i]);
            if (is_running(&models[i]))
                compare_contents(&models[i], false);
        }
    }
}

TEST(ledgers_agree_with_the_model)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct ledger_group group = {.limits = ledger_default_limits};
        AUTO_FREE struct model *models = memory_zeroed(PROCESSES, sizeof(*models));

        group.limits.closed_blocks = HISTORY;
        models[0] = (struct model){.seed = seed,
                                   .seen_all = seed % 4 != 0,
                                   .clock.interval_ns = FIRST_INTERVAL_NS,
                                   .stride = SLOT_BYTES << seed % 3 * 5,
                                   .ledger = ledger_create(&group, seed % 4 != 0, 0)};
        run_family(models, ~seed);
        for (size_t i = 0; i < PROCESSES; i++)
            destroy(&models[(seed + i) % PROCESSES]);
        assert_int_equal(group.heap_bytes, 0);
    }
}

RUN_TESTS(cmocka_unit_test(ledgers_agree_with_the_model))

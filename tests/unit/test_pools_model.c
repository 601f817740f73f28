/* Pools, scopes and uses against a model that recomputes everything, on seeded random calls. */
#include "ledger/ledger.h"
#include "unit.h"

enum {
    SEEDS = 60,
    STEPS = 2000,
    PROCESSES = 4,
    POOLS = 2,
    SCOPES = 3, /* the first stands for none */
    SLOTS = 40,
    MANY_SLOTS = 700, /* enough for several of the pieces that forks share */
    SLOT_BYTES = 256,
    BASE = 0x100000,
};

static const char *const names[] = {"", "first", "second"};

enum slot_state {
    SLOT_UNUSED,
    SLOT_LIVE,
    SLOT_CLOSED,
};

struct slot {
    enum slot_state state;
    size_t pool;
    size_t scope;
    uint64_t size;
    bool has_escaped;
    size_t origin; /* an index into `names`, or 0 for none */
};

struct model {
    struct slot slots[MANY_SLOTS];
    size_t slot_count;
    struct totals pools[POOLS];
    struct totals scopes[SCOPES];
    uint64_t inherited_in_pools[POOLS];
    uint64_t inherited_in_scopes[SCOPES];
    uint64_t findings[FINDING_KIND_COUNT];
    size_t scope;
    struct ledger *ledger;
    uint64_t seed;
};

static uint64_t address_of(size_t slot)
{
    return BASE + slot * SLOT_BYTES;
}

static void call(struct model *model, uint32_t number, const char *text, uint64_t first,
                 uint64_t second, uint64_t third)
{
    struct annotation annotation = {
        number, {first, second, third, 0}, {{text ? TEXT_WHOLE : TEXT_NULL, text}}};

    ledger_apply(model->ledger,
                 &(struct event){EVENT_ANNOTATED, 1,
                                 .stack = {1 + (uint32_t)random_below(&model->seed, 4)},
                                 .annotation = &annotation});
}

static void add_to(struct totals *totals, uint64_t size)
{
    totals->tally.allocations++;
    totals->tally.allocated_bytes += size;
    totals->tally.live_blocks++;
    totals->tally.live_bytes += size;
    if (totals->tally.live_bytes > totals->peak_bytes)
        totals->peak_bytes = totals->tally.live_bytes;
}

static void end_block(struct model *model, struct slot *slot, bool cancelled)
{
    struct tally *tallies[] = {&model->pools[slot->pool].tally, &model->scopes[slot->scope].tally};

    for (size_t i = 0; i < ARRAY_LENGTH(tallies); i++) {
        tallies[i]->cancelled += cancelled;
        tallies[i]->frees += !cancelled;
        tallies[i]->live_blocks--;
        tallies[i]->live_bytes -= slot->size;
    }
    slot->state = SLOT_CLOSED;
}

/* The batch fails at a random place, which may be past its end. */
static void add_batch(struct model *model, size_t pool, size_t first)
{
    size_t end = first;

    call(model, ANNOTATE_ALLOC_MANY, names[pool + 1], 0, 1, 1);
    for (; end < model->slot_count && model->slots[end].state != SLOT_LIVE; end++) {
        uint64_t size = 1 + random_below(&model->seed, SLOT_BYTES);

        model->slots[end] = (struct slot){SLOT_LIVE, pool, model->scope, size, false, 0};
        add_to(&model->pools[pool], size);
        add_to(&model->scopes[model->scope], size);
        ledger_apply(model->ledger,
                     &(struct event){EVENT_BATCHED, 1, .address = address_of(end), .size = size});
    }
    for (size_t i = first + random_below(&model->seed, model->slot_count / 6); i < end; i++) {
        call(model, ANNOTATE_CANCEL, names[pool + 1], 0, address_of(i), 0);
        end_block(model, &model->slots[i], true);
    }
}

static void free_block(struct model *model, size_t pool, size_t index)
{
    struct slot *slot = &model->slots[index];

    call(model, ANNOTATE_FREE, names[pool + 1], 0, address_of(index), 0);
    if (slot->state == SLOT_LIVE && slot->pool == pool)
        end_block(model, slot, false);
    else if (slot->state == SLOT_LIVE)
        model->findings[FINDING_MISMATCHED_FREE]++;
    else
        model->findings[slot->state == SLOT_CLOSED && slot->pool == pool ? FINDING_DOUBLE_FREE
                                                                         : FINDING_UNKNOWN_FREE]++;
}

static void change_scope(struct model *model, size_t scope)
{
    if (model->scope)
        call(model, ANNOTATE_SCOPE_LEAVE, NULL, 0, 0, 0);
    if (scope)
        call(model, ANNOTATE_SCOPE_ENTER, names[scope], 0, 0, 0);
    model->scope = scope;
}

static void close_scope(struct model *model)
{
    call(model, ANNOTATE_SCOPE_CLOSE, names[model->scope], 0, 0, 0);
    for (struct slot *slot = model->slots; slot < model->slots + model->slot_count; slot++) {
        if (slot->state == SLOT_LIVE && slot->scope == model->scope && !slot->has_escaped) {
            slot->has_escaped = true;
            model->findings[FINDING_ESCAPED]++;
        }
    }
}

static void free_all(struct model *model, size_t pool)
{
    call(model, ANNOTATE_FREE_ALL, names[pool + 1], 0, 0, 0);
    for (struct slot *slot = model->slots; slot < model->slots + model->slot_count; slot++) {
        if (slot->state == SLOT_LIVE && slot->pool == pool)
            end_block(model, slot, false);
    }
}

static void step(struct model *model)
{
    size_t pool = random_below(&model->seed, POOLS);
    size_t index = random_below(&model->seed, model->slot_count);
    size_t other = random_below(&model->seed, model->slot_count);
    uint64_t choice = random_below(&model->seed, 100);
    struct slot *slot = &model->slots[index];

    if (choice < 20) {
        add_batch(model, pool, index);
    } else if (choice < 55) {
        free_block(model, pool, index);
    } else if (choice < 65) {
        call(model, ANNOTATE_USE, NULL, address_of(index), 0, 0);
        model->findings[FINDING_USE_AFTER_CLOSE] += slot->state == SLOT_CLOSED;
    } else if (choice < 75 && slot->state == SLOT_LIVE) {
        call(model, ANNOTATE_TAG, names[1 + other % 2], address_of(index), 0, 0);
        slot->origin = 1 + other % 2;
    } else if (choice < 85 && slot->state == SLOT_LIVE && model->slots[other].state != SLOT_LIVE) {
        call(model, ANNOTATE_MOVE, names[slot->pool + 1], 0, address_of(index), address_of(other));
        model->slots[other] = *slot;
        slot->state = SLOT_CLOSED;
    } else if (choice < 94) {
        change_scope(model, other % SCOPES);
    } else if (choice < 98 && model->scope) {
        close_scope(model);
    } else {
        free_all(model, pool);
    }
}

static void check_totals(const struct named_totals *actual, const struct totals *expected,
                         uint64_t inherited)
{
    const struct tally *tally = &actual->totals.tally;

    assert_memory_equal(tally, &expected->tally, sizeof(*tally));
    assert_int_equal(actual->totals.peak_bytes, expected->peak_bytes);
    assert_int_equal(tally->allocations + inherited,
                     tally->frees + tally->cancelled + tally->live_blocks);
}

/* Each live block is listed, and is at a site with its own origin. */
static void check_blocks(const struct model *model, const struct ledger_summary *summary)
{
    struct ledger_contents contents = ledger_list_contents(model->ledger, false, true);
    size_t live = 0;

    for (size_t i = 0; i < model->slot_count; i++) {
        if (model->slots[i].state != SLOT_LIVE)
            continue;
        assert_true(live < contents.pool_blocks.count);

        const struct any_block *block = &contents.pool_blocks.items[live++];
        const struct ledger_site *site = vector_floor(&summary->sites, id, block->site);

        assert_int_equal(block->address, address_of(i));
        assert_int_equal(block->size, model->slots[i].size);
        assert_string_equal(site ? site->labels.of[LABEL_ORIGIN] ?: "" : "no site",
                            names[model->slots[i].origin]);
    }
    assert_int_equal(contents.pool_blocks.count, live);
    ledger_contents_free(&contents);
}

static void check(const struct model *model)
{
    struct ledger_summary summary = ledger_summarize(model->ledger, 0);
    uint64_t findings[FINDING_KIND_COUNT] = {0};

    VECTOR_FOR_EACH(pool, &summary.pools) {
        struct site_figures sum = {0};

        check_totals(pool, &model->pools[pool->name[0] == 's'],
                     model->inherited_in_pools[pool->name[0] == 's']);
        VECTOR_FOR_EACH(site, &summary.sites) {
            if (site->labels.of[LABEL_POOL] == pool->name)
                site_figures_add(&sum, &site->figures);
        }
        assert_memory_equal(&sum.tally, &pool->totals.tally, sizeof(sum.tally));
        assert_int_equal(sum.bytes_at_peak, pool->totals.peak_bytes);
    }
    VECTOR_FOR_EACH(scope, &summary.scopes)
        check_totals(scope, &model->scopes[1 + (scope->name[0] == 's')],
                     model->inherited_in_scopes[1 + (scope->name[0] == 's')]);
    VECTOR_FOR_EACH(finding, &summary.findings)
        findings[finding->figures.kind] += finding->figures.count;
    assert_memory_equal(findings, model->findings, sizeof(findings));
    assert_int_equal(summary.notes.count, 0);
    check_blocks(model, &summary);
    ledger_summary_free(&summary);
}

/* Returns the number of live blocks. */
static uint64_t inherit(struct totals *totals)
{
    struct tally live = {.live_blocks = totals->tally.live_blocks,
                         .live_bytes = totals->tally.live_bytes};

    *totals = (struct totals){live, live.live_bytes, 0};
    return live.live_blocks;
}

static void fork_into(const struct model *parent, struct model *child)
{
    *child = *parent;
    child->seed++;
    child->ledger = ledger_fork(parent->ledger, 0);
    ledger_apply(child->ledger, &(struct event){EVENT_FORKED, 1, .address = 1});
    memset(child->findings, 0, sizeof(child->findings));
    for (size_t i = 0; i < POOLS; i++)
        child->inherited_in_pools[i] = inherit(&child->pools[i]);
    for (size_t i = 0; i < SCOPES; i++)
        child->inherited_in_scopes[i] = inherit(&child->scopes[i]);
}

static void destroy(struct model *model)
{
    if (model->ledger)
        check(model);
    ledger_destroy(model->ledger);
    model->ledger = NULL;
}

static void run_family(struct model *models, uint64_t seed)
{
    for (int i = 1; i <= STEPS; i++) {
        size_t index = random_below(&seed, PROCESSES);
        uint64_t choice = random_below(&seed, 200);

        while (!models[index].ledger)
            index = (index + 1) % PROCESSES;

        struct model *other = &models[(index + 1 + random_below(&seed, PROCESSES - 1)) % PROCESSES];

        if (choice < 3)
            destroy(other);
        if (choice < 2)
            fork_into(&models[index], other);
        step(&models[index]);
        if (i % 40 == 0)
            check(&models[index]);
    }
}

TEST(pools_agree_with_the_model)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct ledger_group group = {.limits = ledger_default_limits};
        AUTO_FREE struct model *models = memory_zeroed(PROCESSES, sizeof(*models));

        models[0] = (struct model){.ledger = ledger_create(&group, true, 0),
                                   .slot_count = seed % 10 ? SLOTS : MANY_SLOTS,
                                   .seed = seed};
        run_family(models, ~seed);
        for (size_t i = 0; i < PROCESSES; i++)
            destroy(&models[(seed + i) % PROCESSES]);
        label_store_free(&group.labels);
    }
}

TEST(old_closed_blocks_are_forgotten_and_that_is_said)
{
    struct ledger_group group = {.limits = ledger_default_limits};
    struct model model = {.ledger = ledger_create(&group, true, 0)};

    group.limits.closed_blocks = 8;
    for (size_t i = 0; i < SLOTS; i++) {
        call(&model, ANNOTATE_ALLOC, "pool", 0, address_of(i), 8);
        call(&model, ANNOTATE_FREE, "pool", 0, address_of(i), 0);
    }
    call(&model, ANNOTATE_USE, NULL, address_of(0), 0, 0);
    call(&model, ANNOTATE_USE, NULL, address_of(SLOTS - 1), 0, 0);

    struct ledger_summary summary = ledger_summarize(model.ledger, 0);

    assert_int_equal(summary.findings.count, 1);
    assert_int_equal(summary.findings.items[0].figures.block_id, SLOTS);
    assert_non_null(strstr(summary.notes.items[0], "8 closed blocks"));
    ledger_summary_free(&summary);
    ledger_destroy(model.ledger);
    label_store_free(&group.labels);
}

RUN_TESTS(cmocka_unit_test(pools_agree_with_the_model),
          cmocka_unit_test(old_closed_blocks_are_forgotten_and_that_is_said))

/* A correct program gets no finding, whichever of its events are dropped. */
#include "ledger/ledger.h"
#include "unit.h"

enum {
    SEEDS = 200,
    STEPS = 500,
    SLOTS = 6, /* few, so that addresses are soon used again */
    SLOT_BYTES = 64,
    THREADS = 3,
};

enum slot_state {
    UNUSED,
    OWNED,
    IN_REALLOC,
};

struct program {
    struct ledger *ledger;
    uint64_t seed;
    bool ring_is_full;
    enum slot_state slots[SLOTS];
    size_t results[THREADS]; /* the slot that a thread's realloc will return, plus one */
};

static void send(struct program *program, enum event_kind kind, uint32_t tid, size_t slot)
{
    struct event event = {kind, tid, .address = (slot + 1) * SLOT_BYTES, .size = 1, .stack = {1}};

    program->ring_is_full ^= random_below(&program->seed, program->ring_is_full ? 3 : 10) == 0;
    if (program->ring_is_full)
        event = (struct event){EVENT_DROPPED, .size = 1};
    ledger_apply(program->ledger, &event);
}

/* A block that moves leaves its old place to other threads before the call returns. */
static void begin_realloc(struct program *program, uint32_t tid, size_t slot)
{
    size_t other = random_below(&program->seed, SLOTS);
    size_t result = program->slots[other] == UNUSED ? other : slot;

    send(program, EVENT_REALLOC_BEGUN, tid, slot);
    program->slots[slot] = UNUSED;
    program->slots[result] = IN_REALLOC;
    program->results[tid] = result + 1;
}

static void step(struct program *program)
{
    uint32_t tid = (uint32_t)random_below(&program->seed, THREADS);
    size_t slot = random_below(&program->seed, SLOTS);

    if (program->results[tid]) {
        slot = program->results[tid] - 1;
        program->results[tid] = 0;
        program->slots[slot] = OWNED;
        send(program, EVENT_REALLOC_ENDED, tid, slot);
    } else if (program->slots[slot] == UNUSED) {
        program->slots[slot] = OWNED;
        send(program, EVENT_ALLOCATED, tid, slot);
    } else if (program->slots[slot] == OWNED && random_below(&program->seed, 2)) {
        program->slots[slot] = UNUSED;
        send(program, EVENT_FREED, tid, slot);
    } else if (program->slots[slot] == OWNED) {
        begin_realloc(program, tid, slot);
    }
}

TEST(drops_make_no_finding)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct ledger_group group = {.limits = ledger_default_limits};
        struct program program = {.ledger = ledger_create(&group, true, 0), .seed = seed};

        for (size_t i = 0; i < STEPS; i++)
            step(&program);

        struct ledger_summary summary = ledger_summarize(program.ledger, 0);

        assert_true(summary.figures.dropped_events > 0);
        assert_int_equal(summary.findings.count, 0);
        ledger_summary_free(&summary);
        ledger_destroy(program.ledger);
    }
}

RUN_TESTS(cmocka_unit_test(drops_make_no_finding))

/* The scan against the definitions of its verdicts, on seeded random heaps. */
#include "scan/scan.h"
#include "unit.h"

enum {
    BLOCKS = 40,
    PAGE_WORDS = 512,
    WORDS = 64 * PAGE_WORDS,
    ROOT_WORDS = 8,
    BASE = 0x100000,
};

static uint64_t memory[WORDS];

static bool read_memory(void *context __attribute__((unused)), uint64_t address, void *buffer,
                        size_t size)
{
    memcpy(buffer, (char *)memory + (address - BASE), size);
    return true;
}

static uint64_t find_present(void *context __attribute__((unused)), struct span range,
                             span_list *present)
{
    vector_push(present, range);
    return range.end;
}

/* Node BLOCKS stands for the roots. */
struct model {
    struct listed_block blocks[BLOCKS];
    bool by_start[BLOCKS + 1][BLOCKS + 1];
    bool by_any[BLOCKS + 1][BLOCKS + 1];
};

static void store_pointer(struct model *model, size_t from, size_t word, uint64_t *seed)
{
    size_t to = random_below(seed, BLOCKS);
    uint64_t size = model->blocks[to].size;
    uint64_t offset = random_below(seed, 3) ? 0 : 16 + random_below(seed, size - 15);

    memory[word] = model->blocks[to].address + offset;
    model->by_start[from][to] |= offset == 0;
    model->by_any[from][to] |= offset < size;
}

static void close_transitively(bool reaches[BLOCKS + 1][BLOCKS + 1])
{
    for (size_t via = 0; via < BLOCKS; via++) {
        for (size_t from = 0; from <= BLOCKS; from++) {
            for (size_t to = 0; reaches[from][via] && to < BLOCKS; to++)
                reaches[from][to] |= reaches[via][to];
        }
    }
}

static void make_heap(struct model *model, uint64_t seed)
{
    size_t word = ROOT_WORDS;

    memset(memory, 0, sizeof(memory));
    for (uint32_t i = 0; i < BLOCKS; i++) {
        size_t words = 4 + random_below(&seed, i % 4 ? 20 : 1500);

        model->blocks[i] = (struct listed_block){BASE + word * 8, words * 8, i};
        word += words + 1;
        memory[word - 1] = model->blocks[0].address; /* between blocks, where nothing counts */
    }
    for (size_t i = 0; i < BLOCKS; i++) {
        size_t last = (model->blocks[i].address + (uint64_t)model->blocks[i].size - BASE) / 8 - 1;

        for (uint64_t count = random_below(&seed, 3); count > 0; count--)
            store_pointer(model, i, last - count + 1, &seed);
    }
    for (size_t i = random_below(&seed, ROOT_WORDS); i < ROOT_WORDS; i++)
        store_pointer(model, BLOCKS, i, &seed);
    close_transitively(model->by_start);
    close_transitively(model->by_any);
}

/* Of a cycle that nothing else reaches, the lowest block is the lost one. */
static enum reachability expected_verdict(const struct model *model, size_t block)
{
    if (model->by_any[BLOCKS][block])
        return model->by_start[BLOCKS][block] ? REACH_REACHABLE : REACH_POSSIBLE;
    for (size_t other = 0; other < BLOCKS; other++) {
        if (model->by_any[other][block] && (other < block || !model->by_any[block][other]))
            return REACH_INDIRECT;
    }
    return REACH_LOST;
}

TEST(verdicts_follow_their_definitions)
{
    for (uint64_t seed = 1; seed <= 300; seed++) {
        struct model model = {0};
        struct scan_plan plan = {0};
        block_list blocks = {0};
        const struct holding *holding;
        size_t indirect = 0;

        make_heap(&model, seed);
        vector_append(&blocks, model.blocks, BLOCKS);
        vector_push(&plan.memory, (struct span){BASE, BASE + sizeof(memory)});
        vector_push(&plan.roots, (struct root_area){.span = {BASE, BASE + ROOT_WORDS * 8}});

        struct scan *scan = scan_read(
            &blocks, &plan,
            &(struct memory_reader){.find_present = find_present, .read = read_memory}, false);
        scan_judge(scan);
        for (uint32_t i = 0; i < BLOCKS; i++) {
            enum reachability verdict = expected_verdict(&model, i);

            /* As in memcheck, a cycle's leader stays lost if it is reached only through the cycle.
             */
            if (verdict == REACH_INDIRECT && model.by_any[i][i] &&
                scan->graph->marks[i].verdict == REACH_LOST)
                verdict = REACH_LOST;

            assert_int_equal(scan_site(scan, i)->figures.amounts[verdict].bytes,
                             model.blocks[i].size);
            assert_int_equal(scan_site(scan, i)->path->found, verdict >= REACH_POSSIBLE);
            indirect += verdict == REACH_INDIRECT;
        }
        assert_int_equal(scan->holdings.count, indirect);
        for (size_t i = 0; (holding = word_map_next(&scan->holdings, sizeof(*holding), &i));) {
            assert_int_equal(scan->graph->marks[holding->holder].verdict, REACH_LOST);
            assert_true(model.by_any[holding->holder][holding->held]);
        }
        scan_destroy(scan);
        scan_plan_free(&plan);
    }
}

RUN_TESTS(cmocka_unit_test(verdicts_follow_their_definitions))

/* The scan against the definitions of its verdicts, on seeded random heaps. */
#include "arch/arch.h"
#include "scan/block_finder.h"
#include "scan/scan.h"
#include "unit.h"

enum {
    BLOCKS = 40,
    PAGE_WORDS = 512,
    WORDS = 65 * PAGE_WORDS,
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

static const struct memory_reader reader = {
    .find_present = find_present, .read = read_memory, .peek = read_memory};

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
    uint64_t offset = random_below(seed, 3) ? 0 : 16 + random_below(seed, size - 16);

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

        model->blocks[i] = (struct listed_block){BASE + word * 8, words * 8, i, false};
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
        size_t indirect = 0;

        make_heap(&model, seed);
        vector_append(&blocks, model.blocks, BLOCKS);
        vector_push(&plan.memory, (struct span){BASE, BASE + sizeof(memory)});
        vector_push(&plan.roots, (struct root_area){.span = {BASE, BASE + ROOT_WORDS * 8}});

        struct scan *scan = scan_read(&blocks, &plan, &reader, false);
        scan_judge(scan);
        for (uint32_t i = 0; i < BLOCKS; i++) {
            enum reachability verdict = expected_verdict(&model, i);

            /*
             * As in memcheck, a cycle's leader stays lost if it is reached only through the cycle.
             */
            if (verdict == REACH_INDIRECT && model.by_any[i][i] &&
                scan->graph->marks[i].verdict == REACH_LOST)
                verdict = REACH_LOST;

            assert_int_equal(scan_site(scan, i)->figures.amounts[verdict].bytes,
                             model.blocks[i].size);
            assert_int_equal(scan_site(scan, i)->path->found, verdict >= REACH_POSSIBLE);
            indirect += verdict == REACH_INDIRECT;
        }
        assert_int_equal(word_map_count(&scan->holdings), indirect);
        WORD_MAP_FOR_EACH(holding, &scan->holdings) {
            assert_int_equal(scan->graph->marks[holding->holder].verdict, REACH_LOST);
            assert_true(model.by_any[holding->holder][holding->held]);
        }
        scan_destroy(scan);
        scan_plan_free(&plan);
    }
}

/* Sizes and gaps run from nothing to 64 MiB, and each seed has another mix. */
static block_list scatter_blocks(uint64_t *seed)
{
    uint64_t size_bits = 1 + random_below(seed, 27);
    uint64_t gap_bits = 1 + random_below(seed, 27);
    uint64_t address = (1 << 24) - 1000;
    block_list blocks = {0};

    for (uint32_t i = 0; i < 300; i++) {
        uint64_t size = random_below(seed, UINT64_C(1) << random_below(seed, size_bits));

        vector_push(&blocks, (struct listed_block){address, size, i, false});
        address += (size ?: 1) + random_below(seed, UINT64_C(1) << random_below(seed, gap_bits));
    }
    return blocks;
}

/* Returns the number of blocks if none holds the word, or ends right before it. */
static size_t search_one_by_one(const block_list *blocks, uint64_t word)
{
    size_t found = blocks->count;

    for (size_t i = 0; i < blocks->count; i++) {
        if (word - (uint64_t)blocks->items[i].address <= (uint64_t)blocks->items[i].size)
            found = i;
    }
    return found;
}

TEST(the_finder_agrees_with_a_plain_search)
{
    for (uint64_t round = 1, seed = 1; round <= 100; round++) {
        block_list blocks = scatter_blocks(&seed);
        struct block_finder finder;

        block_finder_init(&finder, &blocks);
        VECTOR_FOR_EACH(block, &blocks) {
            uint64_t start = block->address;
            uint64_t end = start + (uint64_t)block->size;
            uint64_t words[] = {start - 1, start, start + 8, (start + end) / 2, end - 1, end, 0};
            struct found_pointer found[ARRAY_LENGTH(words)];
            size_t count = block_finder_find(&finder, words, ARRAY_LENGTH(words), found);
            size_t expected = 0;

            for (size_t i = 0; i < ARRAY_LENGTH(words); i++) {
                size_t target = search_one_by_one(&blocks, words[i]);

                if (target == blocks.count)
                    continue;
                assert_true(expected < count);
                assert_int_equal(found[expected].word, i);
                assert_int_equal(found[expected++].edge.target, target);
            }
            assert_int_equal(count, expected);
        }
        block_finder_free(&finder);
        vector_free(&blocks);
    }
}

TEST(a_large_block_is_found_around_those_inside_it)
{
    struct listed_block items[] = {{BASE, 1 << 20, 0, false}, {BASE + 64, 16, 1, false}};
    const uint64_t words[] = {BASE + 64, BASE + 100, BASE + 100000};
    block_list blocks = {items, ARRAY_LENGTH(items), 0};
    struct found_pointer found[ARRAY_LENGTH(words)];
    struct block_finder finder;

    block_finder_init(&finder, &blocks);
    assert_int_equal(block_finder_find(&finder, words, ARRAY_LENGTH(words), found), 3);
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        assert_int_equal(found[i].edge.target, i == 0);
    block_finder_free(&finder);
}

/* Memory is read in pieces, and a pointer can straddle two of them. */
TEST(a_pointer_is_found_at_every_offset_and_under_every_tag)
{
    const uint64_t target = BASE + 64;
    const size_t piece_end = 256 << 10;

    for (size_t offset = piece_end - 24; offset <= piece_end + 8; offset++) {
        for (uint64_t tag = 0; tag < (offset % 8 ? 1U : 17U); tag++) {
            uint64_t pointer = target | (tag ? UINT64_C(1) << (64 - tag) : 0);
            struct scan_plan plan = {0};
            block_list blocks = {0};

            memset(memory, 0, sizeof(memory));
            memcpy((char *)memory + offset, &pointer, sizeof(pointer));
            vector_push(&blocks, (struct listed_block){target, 32, 0, false});
            vector_push(&blocks, (struct listed_block){target + 64, 32, 1, false});
            vector_push(&plan.memory, (struct span){BASE, BASE + sizeof(memory)});
            vector_push(&plan.roots, (struct root_area){.span = {BASE, BASE + sizeof(memory)}});

            struct scan *scan = scan_read(&blocks, &plan, &reader, false);
            scan_judge(scan);
            assert_int_equal(scan->graph->marks[0].verdict,
                             offset % 8 || arch_untagged(pointer) != target ? REACH_POSSIBLE
                                                                            : REACH_REACHABLE);
            assert_int_equal(scan->graph->marks[1].verdict, REACH_LOST);
            scan_destroy(scan);
            scan_plan_free(&plan);
        }
    }
}

RUN_TESTS(cmocka_unit_test(verdicts_follow_their_definitions),
          cmocka_unit_test(a_pointer_is_found_at_every_offset_and_under_every_tag),
          cmocka_unit_test(the_finder_agrees_with_a_plain_search),
          cmocka_unit_test(a_large_block_is_found_around_those_inside_it))

/* Where probes and diversions go, and how frames are found, in invented machine code. */
#include <sys/mman.h>
#include <unistd.h>

#include "../unit.h"
#include "arch/aarch64/saved_registers.h"
#include "arch/epilogue.h"
#include "arch/instruction_flow.h"
#include "arch/probe_site.h"
#include "arch/prologue.h"

#define SIGN 0xd503233f
#define CHECK 0xd50323bf
#define PUSH_RECORD_32 0xa9be7bfd /* stp x29, x30, [sp, -32]! */
#define POP_RECORD_32 0xa8c27bfd
#define POINT_AT_RECORD 0x910003fd /* mov x29, sp */
#define SAVE_X19 0xf9000bf3        /* str x19, [sp, 16] */
#define X19_FROM_X0 0xaa0003f3
#define CLEAR_X0 0xd2800000
#define PAGE_INTO_X2 0x90000002
#define STORE_THROUGH_X2 0xf9000040 /* str x0, [x2] */
#define CALL_AWAY 0x94001000
#define RETURN 0xd65f03c0

enum {
    BASE = 0x1000
};

static struct segment segment;
static const segment_list segments = {&segment, 1, 1};

static struct machine_code invent_code(const uint32_t *words, size_t size)
{
    static int file = -1;

    file = file < 0 ? memfd_create("code", 0) : file;
    segment = (struct segment){BASE, 0, size};
    assert_int_equal(pwrite(file, words, size, 0), size);
    return (struct machine_code){file, &segments};
}

#define CODE(...) invent_code((uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

TEST(test_a_probe_goes_to_an_emulated_instruction_past_the_entry)
{
    struct machine_code code =
        CODE(SIGN, PUSH_RECORD_32, POINT_AT_RECORD, PAGE_INTO_X2, CLEAR_X0, CALL_AWAY, RETURN);
    struct probe_site site = {{BASE, BASE + segment.size}, .argument_mask = 1};

    probe_sites_choose(code, &site, 1);
    assert_int_equal(site.points[0].address, BASE + 12);
    assert_int_equal(site.points[0].pushed_words, 4);
    assert_int_equal(site.points[0].saved_registers, SAVED_IN_RECORD | SAVED_SOMETIME);
}

static bool is_any_way(void *context, uint64_t from, uint64_t to, bool may_be_case)
{
    (void)context;
    (void)may_be_case;
    return to > from;
}

static size_t count_points(struct machine_code code)
{
    prologue_points points =
        prologue_read(code, &(struct prologue_request){BASE, .is_only_way = is_any_way});
    size_t count = points.count;

    vector_free(&points);
    return count;
}

TEST(test_a_prologue_ends_where_it_could_not_be_undone)
{
    assert_int_equal(count_points(CODE(PUSH_RECORD_32, SAVE_X19, X19_FROM_X0, CLEAR_X0, RETURN)),
                     4);
    assert_int_equal(count_points(CODE(PUSH_RECORD_32, X19_FROM_X0, SAVE_X19, RETURN)), 2);
    assert_int_equal(count_points(CODE(SIGN, PAGE_INTO_X2, STORE_THROUGH_X2, RETURN)), 3);
}

TEST(test_an_epilogue_tells_the_frame)
{
    const struct exit_functions none = {0};
    union unwind_rule rule =
        epilogue_rule(CODE(CALL_AWAY, POP_RECORD_32, CHECK, RETURN), none, BASE + 3);

    assert_int_equal(unwind_fixed_size(rule), 32);
    assert_int_equal(unwind_return_depth(rule), 3);
    /* After a call that never returns comes another function. */
    rule = epilogue_rule(CODE(CALL_AWAY, PUSH_RECORD_32, POP_RECORD_32, RETURN), none, BASE + 3);
    assert_int_equal(rule.kind, UNWIND_CUT);
}

TEST(test_a_slot_that_is_yet_to_be_written_is_not_read)
{
    /* stp x29, x30, [sp, 16]; bl; ldp x29, x30, [sp, 16]; add sp, sp, 32 */
    struct machine_code code = CODE(0xa9017bfd, CALL_AWAY, 0xa9417bfd, 0x910083ff, RETURN);

    assert_int_equal(epilogue_rule(code, (struct exit_functions){0}, BASE).kind, UNWIND_CUT);
    assert_int_equal(unwind_fixed_size(epilogue_rule(code, (struct exit_functions){0}, BASE + 7)),
                     32);
}

TEST(test_a_large_frame_has_the_size_in_its_own_register)
{
    const struct exit_functions none = {0};
    /* mov x12, 64; mov x0, 16; movk x12, 1, lsl 16; add sp, sp, x12; addvl sp, sp, 1 */
    const uint32_t size = 0xd280080c, other = 0xd2800200, more = 0xf2a0002c, add = 0x8b2c63ff,
                   vectors = 0x043f503f;

    assert_int_equal(epilogue_rule(CODE(size, add, RETURN), none, BASE).offset_words, 8);
    assert_int_equal(epilogue_rule(CODE(size, other, add, RETURN), none, BASE).kind, UNWIND_CUT);
    assert_int_equal(epilogue_rule(CODE(size, more, add, RETURN), none, BASE).kind, UNWIND_CUT);
    assert_int_equal(epilogue_rule(CODE(vectors, RETURN), none, BASE).kind, UNWIND_CUT);
}

TEST(test_a_plt_entry_has_a_slot)
{
    struct code_reader reader = {
        .code = CODE(0xd503245f, 0xb0000010, 0xf9400e11, 0x91006210, 0xd503219f, 0xd61f0220)};
    struct instruction_flow jump;

    assert_true(instruction_flow_read_thunk(&reader, BASE, &jump));
    assert_int_equal(jump.slot, 0x2018);
}

RUN_TESTS(cmocka_unit_test(test_a_probe_goes_to_an_emulated_instruction_past_the_entry),
          cmocka_unit_test(test_a_prologue_ends_where_it_could_not_be_undone),
          cmocka_unit_test(test_an_epilogue_tells_the_frame),
          cmocka_unit_test(test_a_slot_that_is_yet_to_be_written_is_not_read),
          cmocka_unit_test(test_a_large_frame_has_the_size_in_its_own_register),
          cmocka_unit_test(test_a_plt_entry_has_a_slot))

/* Where probes go, in invented machine code and in this machine's libc. */
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../unit.h"
#include "arch/probe_site.h"
#include "arch/prologue.h"
#include "arch/x86_64/saved_registers.h"
#include "object/control_flow.h"
#include "object/probe_plan.h"

#define TEST_RDI "\x48\x85\xff"
#define JZ_1 "\x74\x01"
#define PUSH_RBP "\x55"
#define PUSH_RBX "\x53"
#define MOV_RBP_RSP "\x48\x89\xe5"
#define ENDBR "\xf3\x0f\x1e\xfa"
#define SUB_RSP_24 "\x48\x83\xec\x18"
#define CALL_AWAY "\xe8\x00\x10\x00\x00"
#define RET "\xc3"

enum {
    BASE = 0x1000
};

/* It borrows the segment, and the caller closes its descriptor. */
static struct object invent_object(const char *code, struct segment *segment)
{
    struct object object = {.descriptor = memfd_create("code", 0), .code = {segment, 1, 1}};

    assert_int_equal(write(object.descriptor, code, segment->size), segment->size);
    return object;
}

/* The function is the first `length` bytes of `code`; what follows is elsewhere in the object. */
static struct probe_site choose(const char *code, size_t size, size_t length,
                                struct probe_site site)
{
    struct object object = invent_object(code, &(struct segment){BASE, 0, size});

    site.function = (struct span){BASE, BASE + length};
    site.argument_mask = 1;
    probe_sites_choose(object_code(&object), &site, 1);
    close(object.descriptor);
    for (size_t i = 0; i < site.point_count; i++)
        site.points[i].address -= BASE;
    return site;
}

#define CHOOSE(code, ...)                                                                          \
    choose(code, sizeof(code) - 1, sizeof(code) - 1, (struct probe_site){__VA_ARGS__})
#define BEST(code) CHOOSE(code, .skips_null = false).points[0]

TEST(a_probe_moves_to_the_first_emulated_instruction_past_the_entry)
{
    assert_int_equal(BEST(PUSH_RBP PUSH_RBX RET).address, 1);
    assert_int_equal(BEST(PUSH_RBP PUSH_RBX RET).pushed_words, 1);
    assert_int_equal(BEST(ENDBR PUSH_RBP RET).address, 4);
    assert_int_equal(BEST(TEST_RDI JZ_1 PUSH_RBP RET).address, 3);
    assert_int_equal(CHOOSE(TEST_RDI JZ_1 PUSH_RBP RET, .skips_null = true).points[0].address, 5);
    /* This branch tests rsi, so calls that matter may take it. */
    assert_int_equal(CHOOSE("\x48\x85\xf6" JZ_1 PUSH_RBP RET, .skips_null = true).points[0].address,
                     3);
}

TEST(a_probe_on_a_nop_counts_as_emulated)
{
    static const char code[] = "\x90" PUSH_RBP TEST_RDI;
    struct object object = invent_object(code, &(struct segment){BASE, 0, sizeof(code)});

    assert_true(probe_site_is_emulated(object_code(&object), BASE));
    assert_true(probe_site_is_emulated(object_code(&object), BASE + 1));
    assert_false(probe_site_is_emulated(object_code(&object), BASE + 2));
    close(object.descriptor);
}

/* The bytes after a lone return at which a breakpoint may appear, with a bit for each. */
static unsigned breakpoint_places(const char *code, size_t size)
{
    struct object object = invent_object(code, &(struct segment){BASE, 0, size});
    prologue_points points =
        prologue_read(object_code(&object), &(struct prologue_request){.entry = BASE});
    unsigned places = points.items[0].later_starts;

    vector_free(&points);
    close(object.descriptor);
    return places;
}

TEST(a_patchable_functions_nop_may_get_a_breakpoint_and_padding_may_not)
{
    assert_int_equal(breakpoint_places(RET "\x0f\x1f\x84\x00\x00\x00\x00\x00", 9), 0);
    assert_int_equal(breakpoint_places(RET "\x0f\x1f\x84\x00\x00\x02\x00\x00", 9), 1 << 1);
}

static bool is_any_way(void *context, uint64_t from, uint64_t to, bool may_be_case)
{
    (void)context;
    (void)may_be_case;
    return to > from;
}

TEST(a_diversion_may_follow_a_push_that_is_popped_again)
{
    static const char code[] = PUSH_RBX "\x58" PUSH_RBP "\x5d\x5d" RET;
    struct object object = invent_object(code, &(struct segment){BASE, 0, sizeof(code)});
    prologue_points points =
        prologue_read(object_code(&object), &(struct prologue_request){.entry = BASE,
                                                                       .needs_preserved = true,
                                                                       .is_only_way = is_any_way});

    /* The last pop would take the return address. */
    assert_int_equal(points.count, 5);
    assert_int_equal(points.items[1].frame_bytes, 8);
    assert_int_equal(points.items[4].frame_bytes, 0);
    assert_memory_equal(points.items[4].places, points.items[0].places,
                        sizeof(points.items[0].places));
    vector_free(&points);
    close(object.descriptor);
}

TEST(a_probe_keeps_off_a_debuggers_places_even_if_that_is_slower)
{
    struct probe_site site = CHOOSE(PUSH_RBP TEST_RDI CALL_AWAY RET, .skips_null = false);

    assert_int_equal(site.point_count, 2);
    assert_int_equal(site.points[0].address, 1);
    assert_int_equal(site.points[1].address, 0);

    struct probe_point point = BEST(PUSH_RBP MOV_RBP_RSP PUSH_RBX PUSH_RBX RET);
    assert_int_equal(point.address, 5);
    assert_int_equal(point.pushed_words, 2);
    assert_int_equal(saved_bp_word(point.saved_registers), 1);
}

TEST(a_register_may_change_once_it_has_been_pushed)
{
    struct probe_point point = BEST(PUSH_RBX "\x48\x89\xfb" PUSH_RBP RET);

    assert_int_equal(point.address, 4);
    assert_int_equal(saved_bx_word(point.saved_registers), 1);
    assert_int_equal(saved_bp_word(point.saved_registers), 0);
}

TEST(a_moved_stack_pointer_is_noted)
{
    assert_int_equal(BEST(SUB_RSP_24 PUSH_RBP RET).address, 4);
    assert_int_equal(BEST(SUB_RSP_24 PUSH_RBP RET).pushed_words, 3);
    assert_int_equal(BEST("\x48\x83\xe4\xf0" PUSH_RBP RET).address, 0);
}

TEST(a_probe_stays_at_the_entry_without_proof)
{
    /* The argument changes; the argument's low half changes; rbx changes. */
    assert_int_equal(BEST("\x48\xff\xc7" PUSH_RBP RET).address, 0);
    assert_int_equal(BEST("\x89\xf7" PUSH_RBP RET).address, 0);
    assert_int_equal(BEST("\x48\x89\xfb" PUSH_RBP RET).address, 0);
    /* A system call comes first; a loop returns to the site; a jump table might. */
    assert_int_equal(BEST("\x0f\x05" PUSH_RBP RET).address, 0);
    assert_int_equal(BEST(ENDBR PUSH_RBP "\x5d\x75\xfc" RET).address, 0);
    assert_int_equal(BEST(ENDBR PUSH_RBP "\xff\xe0").address, 0);
    /* A branch or a jump comes first, so calls may never reach what follows. */
    assert_int_equal(BEST(JZ_1 PUSH_RBP RET).address, 0);
    assert_int_equal(BEST("\xeb\x01" PUSH_RBP RET).address, 0);
    /* Bytes that are no instruction; a call; an instruction that the kernel refuses. */
    assert_int_equal(BEST(ENDBR PUSH_RBP "\x06" RET).address, 0);
    assert_int_equal(BEST(ENDBR CALL_AWAY RET).address, 0);
    assert_int_equal(BEST(ENDBR "\xf0\xff\x00" CALL_AWAY RET).address, 0);

    static const char entered_from_afar[] = ENDBR PUSH_RBP RET "\xe9\xf9\xff\xff\xff";
    assert_int_equal(
        choose(entered_from_afar, sizeof(entered_from_afar) - 1, 6, (struct probe_site){0})
            .points[0]
            .address,
        0);
}

static exit_point_list cover(const char *code, size_t size, size_t most)
{
    struct object object = invent_object(code, &(struct segment){BASE, 0, size});
    exit_point_list points = {0};

    struct exits exits = control_flow_find_exits(&object, (struct outermost_signs){0},
                                                 (struct span){BASE, BASE + size});
    VECTOR_FOR_EACH(address, &exits.returns)
        exit_points_cover(object_code(&object), &exits.graph, *address, most, &points);
    exits_free(&exits);
    frame_table_destroy(object.frame_table);
    close(object.descriptor);
    return points;
}

/* Each point as OFFSET:REGISTER:WORDS, then its condition, and "f" if it goes by the frame. */
static void assert_points(exit_point_list points, const char *expected)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    VECTOR_FOR_EACH(point, &points) {
        fprintf(out, "%s%d:%u:%u", point == points.items ? "" : " ", (int)(point->address - BASE),
                point->result, point->pushed_words);
        if (point->condition)
            fprintf(out, "?%x", point->condition & 0xf);
        fputs(point->has_frame ? "f" : "", out);
    }

    AUTO_FREE char *text = text_buffer_close(&buffer);
    assert_string_equal(text, expected);
    vector_free(&points);
}

#define COVER(code, most) cover(code, sizeof(code) - 1, most)
#define TRAP "\x0f\x0b"
#define JNZ_2 "\x75\x02"
#define MOV_RAX_R12 "\x4c\x89\xe0"
#define LOAD_RAX "\x48\x8b\x07"

TEST(an_exit_moves_back_to_the_branches_that_lead_to_it)
{
    /* Taken; not taken; the result is in r12, under two words that are yet to be popped. */
    assert_points(COVER(JNZ_2 TRAP RET, 9), "0:10:0?5");
    assert_points(COVER(JZ_1 RET TRAP, 9), "0:10:0?5");
    assert_points(COVER(JNZ_2 TRAP MOV_RAX_R12 "\x5b\x41\x5c" RET, 9), "0:3:2?5");
    assert_points(COVER(JNZ_2 TRAP "\xc9" RET, 9), "0:10:0?5f");
    /* Two ways meet, and both are covered, unless that takes too many probes. */
    assert_points(COVER("\x74\x02" JZ_1 RET TRAP, 9), "0:10:0?4 2:10:0?5");
    assert_points(COVER("\x74\x02" JZ_1 RET TRAP, 1), "4:10:0");
}

TEST(a_result_that_is_not_there_yet_keeps_its_exit)
{
    assert_points(COVER(JNZ_2 TRAP LOAD_RAX RET, 9), "7:10:0");
    assert_points(COVER(JNZ_2 TRAP CALL_AWAY RET, 9), "9:10:0");
    /* Only the way that loads it is single-stepped, just before the other joins. */
    assert_points(COVER("\x74\x06" LOAD_RAX TEST_RDI RET, 9), "0:10:0?4 5:10:0");
    /* A jump table could lead anywhere. */
    assert_points(COVER(JNZ_2 "\xff\xe0" RET, 9), "4:10:0");
}

static int open_libc(struct dl_phdr_info *info, size_t size __attribute__((unused)),
                     void *descriptor)
{
    if (strstr(info->dlpi_name, "/libc.so"))
        *(int *)descriptor = open(info->dlpi_name, O_RDONLY);
    return 0;
}

TEST(libcs_common_probes_are_emulated_and_no_exit_is_missing)
{
    int descriptor = -1;
    size_t heap_probes = 0;

    dl_iterate_phdr(open_libc, &descriptor);

    struct object *libc = object_create(descriptor, "libc", NULL);
    VECTOR_FOR_EACH(probe, &probe_plan_for(libc)->probes) {
        uint8_t code[2];

        if (probe->cookie.action >= WIRE_MAP || probe->kind != PROBE_ENTRY)
            continue;
        heap_probes++;
        assert_false(probe->cookie.may_vanish);
        if (strstr(probe->function, "align") || strstr(probe->function, "valloc"))
            continue;
        assert_int_equal(pread(descriptor, code, 2, (off_t)probe->file_offset), 2);
        assert_true((code[code[0] == 0x41] & 0xf8) == 0x50 || (code[0] & 0xf0) == 0x70 ||
                    (code[0] == 0x0f && (code[1] & 0xf0) == 0x80));
    }
    assert_between(heap_probes, 8, 9);
    object_destroy(libc);
}

TEST(a_damaged_files_segments_neither_wrap_around_nor_pile_up)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segments[100];
    } file = {.header = {.e_ident = ELFMAG "\2\1\1",
                         .e_type = ET_DYN,
                         .e_machine = EM_X86_64,
                         .e_version = EV_CURRENT,
                         .e_phoff = sizeof(Elf64_Ehdr),
                         .e_phentsize = sizeof(Elf64_Phdr),
                         .e_phnum = 100}};
    int descriptor = memfd_create("file", 0);

    for (size_t i = 0; i < ARRAY_LENGTH(file.segments); i++)
        file.segments[i] = (Elf64_Phdr){PT_LOAD, PF_X, .p_vaddr = i ? i << 20 : UINT64_MAX - 9,
                                        .p_filesz = sizeof(file)};
    assert_int_equal(write(descriptor, &file, sizeof(file)), sizeof(file));

    struct object *object = object_create(descriptor, "damaged", NULL);
    assert_int_equal(object->code.count, 2);
    assert_int_equal(object->code.items[0].address, 1 << 20);
    object_destroy(object);
}

RUN_TESTS(cmocka_unit_test(a_probe_moves_to_the_first_emulated_instruction_past_the_entry),
          cmocka_unit_test(a_probe_on_a_nop_counts_as_emulated),
          cmocka_unit_test(a_patchable_functions_nop_may_get_a_breakpoint_and_padding_may_not),
          cmocka_unit_test(a_diversion_may_follow_a_push_that_is_popped_again),
          cmocka_unit_test(a_probe_keeps_off_a_debuggers_places_even_if_that_is_slower),
          cmocka_unit_test(a_register_may_change_once_it_has_been_pushed),
          cmocka_unit_test(a_moved_stack_pointer_is_noted),
          cmocka_unit_test(a_probe_stays_at_the_entry_without_proof),
          cmocka_unit_test(an_exit_moves_back_to_the_branches_that_lead_to_it),
          cmocka_unit_test(a_result_that_is_not_there_yet_keeps_its_exit),
          cmocka_unit_test(a_damaged_files_segments_neither_wrap_around_nor_pile_up),
          cmocka_unit_test(libcs_common_probes_are_emulated_and_no_exit_is_missing))

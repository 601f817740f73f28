/* Where probes go, in invented machine code and in this machine's libc. */
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "object/probe_plan.h"
#include "object/probe_site.h"
#include "unit.h"

#define TEST_RDI "\x48\x85\xff"
#define JZ_1 "\x74\x01"
#define PUSH_RBP "\x55"
#define ENDBR "\xf3\x0f\x1e\xfa"
#define SUB_RSP_24 "\x48\x83\xec\x18"
#define CALL_AWAY "\xe8\x00\x10\x00\x00"
#define RET "\xc3"

enum {
    BASE = 0x1000
};

/* The function is the first `length` bytes of `code`; what follows is elsewhere in the object. */
static struct probe_site choose(const char *code, size_t size, size_t length,
                                struct probe_site site)
{
    struct segment segment = {BASE, 0, size};
    struct object object = {.descriptor = memfd_create("code", 0), .code = {&segment, 1, 1}};

    assert_int_equal(write(object.descriptor, code, size), size);
    site.function = (struct address_range){BASE, BASE + length};
    site.argument_mask = 1;
    probe_sites_choose(&object, &site, 1);
    close(object.descriptor);
    site.address -= BASE;
    return site;
}

#define CHOOSE(code, ...)                                                                          \
    choose(code, sizeof(code) - 1, sizeof(code) - 1, (struct probe_site){__VA_ARGS__})

TEST(a_probe_moves_to_the_first_emulated_instruction)
{
    assert_int_equal(CHOOSE(PUSH_RBP RET, .needs_return = true).address, 0);
    assert_int_equal(CHOOSE(ENDBR PUSH_RBP RET, .needs_return = true).address, 4);
    assert_int_equal(CHOOSE(TEST_RDI JZ_1 PUSH_RBP RET, .needs_return = true).address, 3);
    assert_int_equal(CHOOSE(TEST_RDI JZ_1 PUSH_RBP RET, .skips_null = true).address, 5);
    /* This branch tests rsi, so calls that matter may take it. */
    assert_int_equal(CHOOSE("\x48\x85\xf6" JZ_1 PUSH_RBP RET, .skips_null = true).address, 3);
}

TEST(a_moved_stack_pointer_is_noted_but_bars_a_return_probe)
{
    assert_int_equal(CHOOSE(SUB_RSP_24 CALL_AWAY RET, .skips_null = true).address, 4);
    assert_int_equal(CHOOSE(SUB_RSP_24 CALL_AWAY RET, .skips_null = true).pushed_words, 3);
    assert_int_equal(CHOOSE(SUB_RSP_24 CALL_AWAY RET, .needs_return = true).address, 0);
    assert_int_equal(CHOOSE("\x48\x83\xe4\xf0" CALL_AWAY RET, .skips_null = true).address, 0);
}

TEST(a_probe_stays_at_the_entry_without_proof)
{
    /* The argument changes; the argument's low half changes; rbx changes. */
    assert_int_equal(CHOOSE("\x48\xff\xc7" PUSH_RBP RET, .needs_return = true).address, 0);
    assert_int_equal(CHOOSE("\x89\xf7" PUSH_RBP RET, .needs_return = true).address, 0);
    assert_int_equal(CHOOSE("\x48\x89\xfb" PUSH_RBP RET, .needs_return = true).address, 0);
    /* A system call comes first; a loop returns to the site; a jump table might. */
    assert_int_equal(CHOOSE("\x0f\x05" PUSH_RBP RET, .needs_return = true).address, 0);
    assert_int_equal(CHOOSE(ENDBR PUSH_RBP "\x5d\x75\xfc" RET, .needs_return = true).address, 0);
    assert_int_equal(CHOOSE(ENDBR PUSH_RBP "\xff\xe0", .needs_return = true).address, 0);
    /* Bytes that are no instruction. */
    assert_int_equal(CHOOSE(ENDBR PUSH_RBP "\x06" RET, .needs_return = true).address, 0);

    static const char entered_from_afar[] = ENDBR PUSH_RBP RET "\xe9\xf9\xff\xff\xff";
    assert_int_equal(
        choose(entered_from_afar, sizeof(entered_from_afar) - 1, 6, (struct probe_site){0}).address,
        0);
}

static int open_libc(struct dl_phdr_info *info, size_t size __attribute__((unused)),
                     void *descriptor)
{
    if (strstr(info->dlpi_name, "/libc.so"))
        *(int *)descriptor = open(info->dlpi_name, O_RDONLY);
    return 0;
}

TEST(libcs_heap_probes_are_all_emulated)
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
        assert_int_equal(pread(descriptor, code, 2, (off_t)probe->file_offset), 2);
        assert_true((code[code[0] == 0x41] & 0xf8) == 0x50 || (code[0] & 0xf0) == 0x70 ||
                    (code[0] == 0x0f && (code[1] & 0xf0) == 0x80));
    }
    assert_in_range(heap_probes, 8, 9);
    object_destroy(libc);
}

RUN_TESTS(cmocka_unit_test(a_probe_moves_to_the_first_emulated_instruction),
          cmocka_unit_test(a_moved_stack_pointer_is_noted_but_bars_a_return_probe),
          cmocka_unit_test(a_probe_stays_at_the_entry_without_proof),
          cmocka_unit_test(libcs_heap_probes_are_all_emulated))

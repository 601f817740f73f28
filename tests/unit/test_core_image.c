/* The image of a core file: whole, incomplete and damaged. */
#include "inspect/core_image.h"
#include "inspect/roots.h"
#include "invented_core.h"

static char *folder;
static char *core;
static char *library;

__attribute__((constructor)) static void make_folder(void)
{
    folder = string_format("%s/memtrace-core-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    if (!mkdtemp(folder))
        abort();
    core = string_format("%s/core", folder);
    library = string_format("%s/libdemo.so", folder);
}

__attribute__((destructor)) static void remove_folder(void)
{
    unlink(core);
    unlink(library);
    rmdir(folder);
}

static size_t write_files(struct core_recipe recipe)
{
    unlink(core);
    unlink(library);
    write_library(library, !recipe.lacks_build_id);
    return write_core(core, library, recipe);
}

static struct process_image *open_core(void)
{
    struct error error = {0};
    struct process_image *image = core_image_open(core, &error);

    assert_string_equal(error.message, "");
    assert_non_null(image);
    return image;
}

static void cut_core(off_t bytes)
{
    struct stat status;

    assert_int_equal(stat(core, &status), 0);
    assert_int_equal(truncate(core, status.st_size - bytes), 0);
}

static bool shows(const struct process_image *image, uint64_t address, const char *text)
{
    char found[8];

    return image_peek(image, address, found, sizeof(found)) && !memcmp(found, text, sizeof(found));
}

static void check_mapping(const struct process_image *image, uint64_t start, const char *rights,
                          const char *path)
{
    const struct proc_mapping *mapping = proc_maps_find(&image->maps, start);

    assert_non_null(mapping);
    assert_int_equal(mapping->start, start);
    assert_int_equal(mapping->readable, rights[0] == 'r');
    assert_int_equal(mapping->writable, rights[1] == 'w');
    assert_int_equal(mapping->executable, rights[2] == 'x');
    assert_int_equal(mapping->shared, rights[3] == 's');
    assert_int_equal(mapping->inode != 0, *path == '/');
    assert_string_equal(mapping->path, path);
}

static void check_only_note(const struct process_image *image, const char *part)
{
    const string_list *notes = &core_image_facts(image)->notes;

    assert_int_equal(notes->count, 1);
    assert_non_null(strstr(notes->items[0], part));
}

static uint64_t resident_bytes(const struct process_image *image, uint64_t start, uint64_t size)
{
    span_list found = {0};
    uint64_t bytes = 0;

    for (uint64_t at = start; at < start + size;)
        at = image->find_resident(image->memory.context, (struct span){at, start + size}, &found);
    VECTOR_FOR_EACH(span, &found)
        bytes += span->end - span->start;
    vector_free(&found);
    return bytes;
}

static void check_whole_core(struct core_recipe recipe)
{
    write_files(recipe);

    struct process_image *image = open_core();
    const struct core_facts *facts = core_image_facts(image);

    assert_true(facts->is_whole && !facts->notes.count && !image->unread);
    assert_true(image->pid == PID && facts->parent_pid == 7 && facts->uid == 12);
    assert_string_equal(facts->comm, "demo");
    assert_int_equal(facts->command.count, 2);
    assert_string_equal(facts->command.items[1], "a b");

    assert_int_equal(image->maps.mappings.count, 10 + recipe.extra_segments);
    check_mapping(image, LIBRARY + PAGE, "r-xp", library);
    check_mapping(image, LIBRARY + 2 * PAGE, "r--p", library);
    check_mapping(image, HEAP, "rw-p", "[heap]");
    check_mapping(image, GUARD + PAGE, "rw-p", "");
    check_mapping(image, SHARED, "rw-s", "/dev/zero");
    check_mapping(image, VDSO, "r-xp", "[vdso]");
    check_mapping(image, STACK, "rw-p", "[stack]");
    assert_int_equal(code_map_find(image->code, LIBRARY + PAGE)->bias, LIBRARY);
    assert_non_null(code_map_find(image->code, VDSO)->object);

    const struct thread_state *threads = image->threads.items;
    assert_int_equal(image->threads.count, 2);
    assert_true(threads[0].tid == PID + 1 && threads[0].is_still && !threads[0].is_in_call);
    assert_int_equal(*vector_last(&threads[0].registers), HEAP + 16);
    /* Where the registers do not show a call, the code does, and this thread has none. */
    assert_int_equal(threads[1].is_in_call, ARCH_CALL_NUMBER_SET == 0);
    assert_true(!threads[1].is_in_call || threads[1].registers.count == ARCH_GENERAL_REGISTERS);
    assert_int_equal(threads[1].position.sp, 0x0101010101010101);

    assert_true(shows(image, HEAP + HEAP_BYTES - 8, "its end."));
    assert_true(shows(image, LIBRARY + 2 * PAGE, "constant"));
    assert_true(shows(image, LIBRARY + 3 * PAGE - 4, "\0\0\0\0modi"));
    assert_false(image_peek(image, GUARD, &(char){0}, 1));
    assert_false(image_peek(image, HEAP + HEAP_BYTES - 4, &(uint64_t){0}, 8));
    assert_int_equal(resident_bytes(image, HEAP, HEAP_BYTES), 2 * PAGE);
    assert_int_equal(resident_bytes(image, LIBRARY, 4 * PAGE), PAGE);
    assert_true(image->has_page(image->memory.context, HEAP + PAGE));
    assert_false(image->has_page(image->memory.context, LIBRARY + PAGE));

    /* Not every file system has holes. */
    AUTO_CLOSE int file = open(core, O_RDONLY);
    if (lseek(file, 0, SEEK_HOLE) < lseek(file, 0, SEEK_END))
        assert_false(image->has_page(image->memory.context, HEAP + HEAP_BYTES / 2));
    core_image_close(image);
}

TEST(reads_the_kernels_core)
{
    check_whole_core((struct core_recipe){0});
}

TEST(reads_very_many_segments_even_when_their_count_is_cut_off)
{
    check_whole_core((struct core_recipe){.extra_segments = 70000});
    cut_core(PAGE);

    struct process_image *image = open_core();
    assert_int_equal(image->maps.mappings.count, 70010);
    core_image_close(image);
}

TEST(fills_in_what_a_debugger_does_not_list)
{
    write_files((struct core_recipe){.is_from_debugger = true});

    /* The segment of the shared memory becomes a reserve of zeros, just below the guard. */
    AUTO_CLOSE int file = open(core, O_RDWR);
    Elf64_Phdr reserve;
    uint64_t place = sizeof(Elf64_Ehdr) + 4 * sizeof(reserve);
    assert_int_equal(pread(file, &reserve, sizeof(reserve), (off_t)place), sizeof(reserve));
    reserve.p_vaddr = GUARD - PAGE;
    reserve.p_flags = PF_R;
    put(file, place, &reserve, sizeof(reserve));
    put(file, reserve.p_offset, &(uint64_t){0}, 8);

    struct process_image *image = open_core();
    check_mapping(image, LIBRARY + PAGE, "r-xp", library);
    check_mapping(image, LIBRARY + 2 * PAGE, "r--p", library);
    check_mapping(image, GUARD - PAGE, "---p", "");
    check_mapping(image, GUARD, "---p", "");
    assert_true(shows(image, LIBRARY + 2 * PAGE, "constant"));
    assert_true(shows(image, HEAP, "the heap"));
    assert_int_equal(resident_bytes(image, HEAP, HEAP_BYTES), 2 * PAGE);
    core_image_close(image);
}

static void check_unusable_library(const char *reason)
{
    struct process_image *image = open_core();

    check_only_note(image, library);
    check_only_note(image, reason);
    assert_null(code_map_find(image->code, LIBRARY + PAGE)->object);
    assert_false(image_peek(image, LIBRARY + 2 * PAGE, &(char){0}, 1));
    assert_true(shows(image, LIBRARY + 3 * PAGE, "modified"));
    core_image_close(image);
}

TEST(uses_only_the_file_that_was_mapped)
{
    write_files((struct core_recipe){0});
    write_library(library, 2);
    check_unusable_library("is not the file");
    unlink(library);
    check_unusable_library("No such file");
    assert_int_equal(mkfifo(library, 0600), 0);
    check_unusable_library("not a regular file");
    write_files((struct core_recipe){.lacks_first_page = true});
    check_unusable_library("bit 4");
    write_files((struct core_recipe){.lacks_first_page = true, .is_from_debugger = true});
    check_unusable_library("bit 4");
}

TEST(reads_no_memory_from_a_file_without_a_build_id)
{
    write_files((struct core_recipe){.lacks_build_id = true});

    struct process_image *image = open_core();
    check_only_note(image, "has no build id");
    assert_non_null(code_map_find(image->code, LIBRARY + PAGE)->object);
    assert_false(image_peek(image, LIBRARY + 2 * PAGE, &(char){0}, 1));
    core_image_close(image);
}

static void check_resident_pages(uint64_t start, uint64_t size, uint64_t pages)
{
    struct process_image *image = open_core();

    assert_int_equal(resident_bytes(image, start, size), pages * PAGE);
    core_image_close(image);
}

/* Writes the core over itself, as a pipe would have delivered it. */
static void fill_holes(void)
{
    AUTO_CLOSE int file = open(core, O_RDWR);
    char page[ARCH_MIN_PAGE_BYTES];

    for (uint64_t at = 0; pread(file, page, PAGE, (off_t)at) == PAGE; at += PAGE)
        put(file, at, page, PAGE);
}

TEST(counts_zeros_as_resident_only_beside_the_kernels_holes)
{
    struct stat status;

    write_files((struct core_recipe){.more_zero_pages = 40, .is_from_debugger = true});
    check_resident_pages(HEAP, HEAP_BYTES, 2);

    /* Not every file system has holes of a page. */
    write_files((struct core_recipe){.more_zero_pages = 40});
    AUTO_CLOSE int file = open(core, O_RDONLY);
    assert_int_equal(fstat(file, &status), 0);
    if (status.st_blksize <= ARCH_MIN_PAGE_BYTES && lseek(file, 0, SEEK_HOLE) < status.st_size)
        check_resident_pages(HEAP, HEAP_BYTES, 43);
    fill_holes();
    check_resident_pages(HEAP, HEAP_BYTES, 2);
}

TEST(does_not_count_a_page_that_is_still_its_files_own)
{
    write_files((struct core_recipe){.has_unchanged_data = true});
    check_resident_pages(LIBRARY, 4 * PAGE, 0);
}

TEST(opens_an_incomplete_core)
{
    write_files((struct core_recipe){0});
    cut_core(4 * PAGE + 1);

    struct process_image *image = open_core();
    assert_false(core_image_facts(image)->is_whole);
    check_only_note(image, "cut short");
    assert_int_equal(core_image_facts(image)->command.count, 3);
    assert_true(shows(image, HEAP, "the heap"));
    assert_false(image_peek(image, STACK, &(char){0}, 1));
    assert_int_equal(resident_bytes(image, HEAP, HEAP_BYTES), PAGE);
    core_image_close(image);

    write_files((struct core_recipe){.lacks_heap = true});
    image = open_core();
    assert_true(core_image_facts(image)->is_whole);
    assert_string_equal(image->unread, "memory that the core leaves out");
    check_only_note(image, "coredump_filter");
    assert_false(image_peek(image, HEAP, &(char){0}, 1));
    core_image_close(image);
}

static void check_refusal(const char *path, const char *part)
{
    struct error error = {0};

    assert_null(core_image_open(path, &error));
    if (!strstr(error.message, part) || !strstr(error.message, path))
        fail_msg("\"%s\" lacks \"%s\" or the path", error.message, part);
}

static void check_change(uint64_t offset, const char *bytes, const char *part)
{
    write_files((struct core_recipe){0});

    AUTO_CLOSE int file = open(core, O_WRONLY);
    put(file, offset, bytes, strlen(bytes));
    check_refusal(core, part);
}

TEST(explains_bad_input)
{
    check_change(0, "text", "not an ELF file");
    check_change(0, "\x28\xb5\x2f\xfd", "zstd");
    check_change(0, "\x1f\x8b", "gzip");
    check_change(0, "\xfd\x37zXZ", "xz");
    check_change(0, "\x04\x22\x4d\x18", "lz4");
    check_change(EI_CLASS, "\x01", "32-bit");
    check_change(offsetof(Elf64_Ehdr, e_machine), "\x16", "another architecture");
    write_files((struct core_recipe){.lacks_threads = true});
    check_refusal(core, "no notes on threads");
    check_refusal(library, "not a core");
    check_refusal(folder, "is a folder");
    assert_int_equal(truncate(core, 800), 0);
    check_refusal(core, "cut short");
    assert_int_equal(truncate(core, 0), 0);
    check_refusal(core, "is empty");
    unlink(core);
    check_refusal(core, "No such file");
    assert_int_equal(mkfifo(core, 0600), 0);
    check_refusal(core, "not a regular file");
    core_image_close(NULL);
}

static void read_everything(const struct process_image *image)
{
    const struct memory_reader *reader = &image->memory;
    char page[ARCH_MIN_PAGE_BYTES];
    span_list present = {0};
    uint64_t reached = 0;

    VECTOR_FOR_EACH(mapping, &image->maps.mappings) {
        assert_true(reached <= mapping->start && mapping->start < mapping->end);
        reached = mapping->end;
        resident_bytes(image, mapping->start, mapping->end - mapping->start);
        image_peek(image, mapping->start, page, sizeof(page));
        image_peek(image, mapping->end - 8, page, sizeof(page));
    }
    for (uint64_t at = 0; at < UINT64_MAX;)
        at = reader->find_present(reader->context, (struct span){at, UINT64_MAX}, &present);
    VECTOR_FOR_EACH(span, &present) {
        for (uint64_t at = span->start; at < span->end; at += PAGE)
            assert_true(reader->read(reader->context, at, page, sizeof(page)));
    }
    vector_free(&present);
}

static void scan_everything(struct process_image *image)
{
    const span_list none = {0};
    struct inspection inspection = {image, &(struct side_stacks){0}, &(address_list){0}};
    struct heap_knowledge heap = {
        .allocator_memory = &none, .freed = &none, .mappings = &(mapping_list){0}};
    struct scan_plan plan = roots_plan(&inspection, &heap);
    block_list blocks = {0};

    vector_push(&blocks, (struct listed_block){.address = HEAP, .size = 32});
    scan_destroy(scan_read(&blocks, &plan, &image->memory, false));
    scan_plan_free(&plan);
}

/* Most changes hit the core's headers and notes, and the rest the library's first page. */
static void corrupt(uint64_t *seed, size_t described)
{
    static const uint64_t extremes[] = {0, 1, PAGE, -PAGE, HEAP, INT64_MAX, UINT64_MAX, PN_XNUM};
    AUTO_CLOSE int file = open(core, O_WRONLY);

    for (uint64_t left = 1 + random_below(seed, 4); left; left--) {
        uint64_t offset =
            random_below(seed, 4) ? random_below(seed, described) : PAGE + random_below(seed, 440);

        if (random_below(seed, 2))
            put(file, offset, &(char){(char)random_below(seed, 256)}, 1);
        else
            put(file, offset - offset % 4, &extremes[random_below(seed, ARRAY_LENGTH(extremes))],
                8);
    }
    if (!random_below(seed, 8))
        cut_core((off_t)random_below(seed, 70 * PAGE));
}

TEST(survives_random_damage)
{
    const unsigned rounds = 600;
    unsigned opened = 0;
    uint64_t seed = 1;

    for (unsigned round = 0; round < rounds; round++) {
        struct error error = {0};

        corrupt(&seed, write_files((struct core_recipe){.is_from_debugger = round % 2}));

        struct process_image *image = core_image_open(core, &error);
        assert_true(image || *error.message);
        if (image) {
            read_everything(image);
            scan_everything(image);
        }
        opened += image != NULL;
        core_image_close(image);
    }
    assert_between(opened, rounds / 10, rounds - rounds / 10);
}

RUN_TESTS(cmocka_unit_test(reads_the_kernels_core),
          cmocka_unit_test(reads_very_many_segments_even_when_their_count_is_cut_off),
          cmocka_unit_test(fills_in_what_a_debugger_does_not_list),
          cmocka_unit_test(uses_only_the_file_that_was_mapped),
          cmocka_unit_test(reads_no_memory_from_a_file_without_a_build_id),
          cmocka_unit_test(counts_zeros_as_resident_only_beside_the_kernels_holes),
          cmocka_unit_test(does_not_count_a_page_that_is_still_its_files_own),
          cmocka_unit_test(opens_an_incomplete_core), cmocka_unit_test(explains_bad_input),
          cmocka_unit_test(survives_random_damage))

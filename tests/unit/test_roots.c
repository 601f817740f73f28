/*
 * What a scan starts from, on an invented image of a process. Each test asks for one block's
 * verdict.
 */
#include "arch/threads.h"
#include "inspect/roots.h"
#include "unit.h"

#define UNUSED __attribute__((unused))

enum {
    PID = 100,
    PAGE = ARCH_MIN_PAGE_BYTES,
    /* The mappings, in order. Each ends where the next begins. */
    CODE = 256 * PAGE,
    GLOBALS = CODE + PAGE,
    GENERATED = GLOBALS + PAGE,
    HEAP = GENERATED + PAGE,
    ANONYMOUS = HEAP + PAGE,
    DEVICE = ANONYMOUS + 4 * PAGE,
    KERNEL_DATA = DEVICE + PAGE,
    GUARD = KERNEL_DATA + PAGE,
    THREAD_STACK = GUARD + PAGE,
    MAIN_STACK = THREAD_STACK + 4 * PAGE,
    END = MAIN_STACK + 4 * PAGE,

    BLOCK = HEAP + 64,
    MAIN_SP = END - PAGE,
    MAIN_THREAD_POINTER = ANONYMOUS + 3 * PAGE,
    THREAD_CONTROL_BLOCK = MAIN_STACK - 1024,
};

static struct invented {
    uint64_t words[(END - CODE) / 8];
    struct object *program;
    struct code_map code;
    struct process_image image;
    struct side_stacks side_stacks;
    address_list fork_locals;
    span_list allocator_memory;
    span_list nothing;
    mapping_list no_mappings;
    struct heap_knowledge heap;
    uint64_t kernel_pointer;
} process;

static uint64_t *word_at(uint64_t address)
{
    return &process.words[(address - CODE) / 8];
}

static bool read_memory(void *context UNUSED, uint64_t address, void *buffer, size_t size)
{
    const struct proc_mapping *mapping = proc_maps_find(&process.image.maps, address);

    assert_false(address < DEVICE + PAGE && address + size > DEVICE);
    if (!mapping || !mapping->readable || address + size > END)
        return false;
    memcpy(buffer, (char *)process.words + (address - CODE), size);
    return true;
}

static uint64_t find_present(void *context UNUSED, struct span range, span_list *present)
{
    vector_push(present, range);
    return range.end;
}

static bool should_stop(void *context UNUSED)
{
    return false;
}

static bool has_page(void *context UNUSED, uint64_t page)
{
    return page != GUARD;
}

static bool is_device(void *context UNUSED, const struct proc_mapping *mapping)
{
    return mapping->start == DEVICE;
}

static void list_kernel_pointers(void *context UNUSED, kernel_pointers *pointers)
{
    vector_push(pointers, (struct root_word){process.kernel_pointer, ROOT_EPOLL, 0});
}

static void map(uint64_t start, uint64_t end, const char *rights, const char *path)
{
    vector_push(&process.image.maps.mappings,
                (struct proc_mapping){.start = start,
                                      .end = end,
                                      .inode = path[0] == '/',
                                      .readable = strchr(rights, 'r'),
                                      .writable = strchr(rights, 'w'),
                                      .executable = strchr(rights, 'x'),
                                      .path = path});
}

/* It runs in generated code, which counts as running on its own stack. */
static struct thread_state *add_thread(uint32_t tid, uint64_t sp, uint64_t thread_pointer)
{
    vector_push(&process.image.threads,
                (struct thread_state){.tid = tid,
                                      .is_still = true,
                                      .position = {.pc = GENERATED + 8, .sp = sp},
                                      .thread_pointer = thread_pointer});
    return vector_last(&process.image.threads);
}

/* One thread, and one block that nothing points to. Returns the thread. */
static struct thread_state *invent(void)
{
    memset(&process, 0, sizeof(process));
    process.image = (struct process_image){.pid = PID,
                                           .page_bytes = PAGE,
                                           .code = &process.code,
                                           .memory = {.find_present = find_present,
                                                      .read = read_memory,
                                                      .peek = read_memory,
                                                      .should_stop = should_stop},
                                           .has_page = has_page,
                                           .is_device = is_device,
                                           .list_kernel_pointers = list_kernel_pointers};
    map(CODE, GLOBALS, "rx", "/program");
    map(GLOBALS, GENERATED, "rw", "/program");
    map(GENERATED, HEAP, "rx", "");
    map(HEAP, ANONYMOUS, "rw", "[heap]");
    map(ANONYMOUS, DEVICE, "rw", "");
    map(DEVICE, KERNEL_DATA, "rw", "/dev/video0");
    map(KERNEL_DATA, GUARD, "r", "[vvar]");
    map(GUARD, THREAD_STACK, "", "");
    map(THREAD_STACK, MAIN_STACK, "rw", "");
    map(MAIN_STACK, END, "rw", "[stack]");

    process.program = object_create(-1, "/program", NULL);
    process.program->extent = (struct span){0, GENERATED - CODE};
    process.program->thread_local_bytes = 64;
    vector_push(&process.code.modules, (struct module){CODE, GLOBALS, CODE, process.program});
    vector_push(&process.allocator_memory, (struct span){HEAP, ANONYMOUS});
    process.heap = (struct heap_knowledge){&process.allocator_memory, &process.nothing,
                                           &process.no_mappings, .whole_heap_known = true};
    return add_thread(PID, MAIN_SP, MAIN_THREAD_POINTER);
}

/* Lays out a thread's control block as glibc does, with the start and the size of its stack. */
static void write_thread_control_block(void)
{
    uint64_t *words = word_at(THREAD_CONTROL_BLOCK);

    words[0] = words[2] = THREAD_CONTROL_BLOCK;
    words[1] = (uint64_t)-32; /* on arm64 the mark is the empty list of robust mutexes */
    words[20] = GUARD;
    words[21] = MAIN_STACK - GUARD;
}

/* Scans the process and frees it. Returns the kind of root that holds the block, or else "lost". */
static const char *scan_for_holder(void)
{
    struct inspection inspection = {&process.image, &process.side_stacks, &process.fork_locals};
    struct scan_plan plan = roots_plan(&inspection, &process.heap);
    block_list blocks = {0};

    vector_push(&blocks, (struct listed_block){.address = BLOCK, .size = 32});

    struct scan *scan = scan_read(&blocks, &plan, &process.image.memory, false);
    scan_judge(scan);

    enum reachability verdict = scan->graph->marks[0].verdict;
    const char *holder =
        verdict == REACH_LOST ? "lost" : root_kind_names[scan_site(scan, 0)->path->root.kind];
    assert_true(verdict == REACH_LOST || verdict == REACH_REACHABLE);

    scan_destroy(scan);
    scan_plan_free(&plan);
    object_destroy(process.program);
    code_map_free(&process.code);
    proc_maps_free(&process.image.maps);
    thread_list_free(&process.image.threads);
    side_stacks_free(&process.side_stacks);
    vector_free(&process.allocator_memory);
    return holder;
}

static const char *holder_with_pointer_at(uint64_t address)
{
    *word_at(address) = BLOCK;
    return scan_for_holder();
}

TEST(each_place_is_the_kind_of_root_that_it_should_be)
{
    const struct {
        uint64_t address;
        const char *holder;
    } places[] = {
        {CODE, "lost"},
        {GLOBALS, "global"},
        {GENERATED, "mapping"},
        {HEAP + 512, "lost"}, /* the allocator's free memory */
        {ANONYMOUS, "mapping"},
        {arch_thread_storage(MAIN_THREAD_POINTER, 64).start, "thread_local"},
        {arch_thread_storage(MAIN_THREAD_POINTER, 64).start - 8, "mapping"},
        {DEVICE, "lost"},
        {KERNEL_DATA, "lost"},
        {MAIN_SP, "stack"},
        {MAIN_SP - ARCH_RED_ZONE_BYTES, "stack"},
        {MAIN_SP - ARCH_RED_ZONE_BYTES - 8, "lost"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        invent();
        assert_string_equal(holder_with_pointer_at(places[i].address), places[i].holder);
    }
}

TEST(registers_and_the_kernel_hold_blocks)
{
    struct thread_state *thread = invent();

    vector_push(&thread->registers, BLOCK);
    assert_string_equal(scan_for_holder(), "register");

    /* It runs on a stack that is a block. */
    invent()->position.sp = BLOCK;
    assert_string_equal(scan_for_holder(), "register");

    invent();
    process.kernel_pointer = BLOCK;
    assert_string_equal(scan_for_holder(), "epoll");

    invent();
    side_stacks_set_for_signals(&process.side_stacks, PID, (struct span){BLOCK, BLOCK + 32});
    assert_string_equal(scan_for_holder(), "kernel");
}

TEST(a_gap_in_what_is_known_hides_a_leak_and_invents_none)
{
    invent();
    process.heap.whole_heap_known = false;
    assert_string_equal(holder_with_pointer_at(ANONYMOUS), "older");

    /* A block that the ledger has missed may lie anywhere in the allocator's memory. */
    invent();
    process.heap.whole_heap_known = false;
    process.heap.distrust = true;
    assert_string_equal(holder_with_pointer_at(HEAP + 512), "older");

    /* The walk fails, so the thread may be on a fiber that is a local variable of its own stack. */
    invent()->position.pc = CODE + 8;
    assert_string_equal(holder_with_pointer_at(MAIN_STACK), "stack");
}

TEST(a_thread_inside_exit_has_no_red_zone)
{
    invent()->is_at_milestone = true;
    assert_string_equal(holder_with_pointer_at(MAIN_SP - 8), "lost");
}

TEST(a_signal_stack_inside_the_main_one_leaves_the_frames_below_it_alive)
{
    const struct span for_signals = {MAIN_SP - PAGE, MAIN_SP + 256};

    invent();
    side_stacks_set_for_signals(&process.side_stacks, PID, for_signals);
    assert_string_equal(holder_with_pointer_at(for_signals.start - 8), "stack");

    invent();
    side_stacks_set_for_signals(&process.side_stacks, PID, for_signals);
    assert_string_equal(holder_with_pointer_at(for_signals.start), "lost");
}

TEST(a_thread_is_alive_only_above_its_stack_pointer)
{
    const uint64_t sp = THREAD_STACK + 2 * PAGE;

    for (int is_above = 0; is_above <= 1; is_above++) {
        invent();
        write_thread_control_block();
        add_thread(PID + 1, sp, THREAD_CONTROL_BLOCK);
        assert_string_equal(holder_with_pointer_at(is_above ? sp : sp - PAGE),
                            is_above ? "stack" : "lost");
    }
}

TEST(the_stack_of_an_ended_thread_is_dead_only_if_all_threads_are_known)
{
    invent();
    write_thread_control_block();
    assert_string_equal(holder_with_pointer_at(THREAD_STACK + PAGE), "lost");

    invent();
    write_thread_control_block();
    add_thread(PID + 1, 0, 0)->is_still = false;
    assert_string_equal(holder_with_pointer_at(THREAD_STACK + PAGE), "mapping");
}

TEST(a_ring_of_the_kernel_is_named_as_unread)
{
    invent();
    map(END, END + PAGE, "", "anon_inode:[io_uring]");
    vector_last(&process.image.maps.mappings)->shared = true;
    assert_string_equal(scan_for_holder(), "lost");
    assert_string_equal(process.image.unread, "io_uring");
}

RUN_TESTS(cmocka_unit_test(each_place_is_the_kind_of_root_that_it_should_be),
          cmocka_unit_test(registers_and_the_kernel_hold_blocks),
          cmocka_unit_test(a_gap_in_what_is_known_hides_a_leak_and_invents_none),
          cmocka_unit_test(a_thread_inside_exit_has_no_red_zone),
          cmocka_unit_test(a_signal_stack_inside_the_main_one_leaves_the_frames_below_it_alive),
          cmocka_unit_test(a_thread_is_alive_only_above_its_stack_pointer),
          cmocka_unit_test(the_stack_of_an_ended_thread_is_dead_only_if_all_threads_are_known),
          cmocka_unit_test(a_ring_of_the_kernel_is_named_as_unread))

/*
 * The capture, driven by a scripted source and feeding real ledgers. It reads /proc about each pid,
 * so idle `cat` processes stand in for the targets. What they do is all in the script.
 */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/text.h"
#include "capture/capture.h"
#include "ledger/ledger.h"
#include "scripted_source.h"
#include "unit.h"

enum {
    BLOCK = 0x10000,
    OTHER_BLOCK = 0x20000,
    LIBRARY_BIAS = 0x30000000,
    GENERATED_CODE = 0x50000000,
};

struct stand_in {
    uint32_t pid;
    int input;
};

/* What the sink keeps of one program. */
struct program {
    const struct process_facts *facts;
    const struct program *parent;
    struct ledger *ledger;
    char *log; /* a letter for each event */
    struct event latest_allocation;
    bool has_ended;
};

static struct run {
    struct capture *capture;
    struct ledger_group group;
    VECTOR(struct stand_in) stand_ins;
    VECTOR(struct program *) programs;
    unsigned announcements;
} run;

/* Returns once it has echoed a byte, so that its libraries are loaded. */
static uint32_t start_stand_in(void)
{
    posix_spawn_file_actions_t actions;
    int input[2];
    int output[2];
    char byte = 0;
    pid_t pid;

    assert_int_equal(pipe2(input, O_CLOEXEC) | pipe2(output, O_CLOEXEC), 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    assert_int_equal(posix_spawnp(&pid, "cat", &actions, NULL, (char *[]){"cat", NULL}, environ),
                     0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(write(input[1], &byte, 1), 1);
    assert_int_equal(read(output[0], &byte, 1), 1);
    close(input[0]);
    close(output[0]);
    close(output[1]);
    return vector_push(&run.stand_ins, (struct stand_in){(uint32_t)pid, input[1]}).pid;
}

static void *add_program(void *context UNUSED, const struct process_facts *facts, void *parent)
{
    struct program *program = memory_zeroed(1, sizeof(*program));

    program->facts = facts;
    program->parent = parent;
    program->log = string_copy("");
    program->ledger = parent ? ledger_fork(program->parent->ledger, facts->start_ns)
                             : ledger_create(&run.group, facts->from_start, facts->start_ns);
    return vector_push(&run.programs, program);
}

static void end_program(void *context UNUSED, void *program)
{
    ((struct program *)program)->has_ended = true;
}

static struct heap_state heap_state(void *receiver)
{
    return ledger_heap_state(((struct program *)receiver)->ledger);
}

static void apply(void *receiver, const struct event *event)
{
    static const char letters[EVENT_PROCESS_ENDED + 1] = {
        [EVENT_ALLOCATED] = 'a',    [EVENT_FREED] = 'f',   [EVENT_BATCHED] = 'b',
        [EVENT_FORKED] = 'k',       [EVENT_DROPPED] = 'd', [EVENT_UNSEEN] = 'u',
        [EVENT_PROCESS_ENDED] = 'e'};
    struct program *program = receiver;
    AUTO_FREE char *before = program->log;

    assert_false(program->has_ended);
    program->log = event->kind == EVENT_DROPPED
                       ? string_format("%sd%lu", before, event->size)
                       : string_format("%s%.1s", before, &letters[event->kind]);
    if (event->kind == EVENT_ALLOCATED)
        program->latest_allocation = *event;
    ledger_apply(program->ledger, event);
}

static void count_announcement(void *context UNUSED)
{
    run.announcements++;
}

static void play(void)
{
    struct error error;

    assert_true(capture_step(run.capture, &error));
    assert_int_equal(script.delivered, script.steps.count);
}

static void queue_call(uint32_t pid, enum event_kind kind, uint64_t address, uint32_t drops)
{
    vector_push(
        &script.steps,
        (struct step){STEP_CALL, pid,
                      .call = {{.kind = kind, .address = address, .size = 100}, .drops = drops}});
}

static void queue_fork(uint32_t pid, uint32_t parent_pid, bool shares_memory)
{
    vector_push(&script.steps, (struct step){STEP_FORK, pid,
                                             .lifecycle = {.tid = parent_pid,
                                                           .comm = "child",
                                                           .parent_pid = parent_pid,
                                                           .shares_memory = shares_memory}});
}

static void queue_exec(uint32_t pid)
{
    vector_push(&script.steps, (struct step){STEP_EXEC, pid, .lifecycle.comm = "next"});
}

static void clear_log(struct program *program)
{
    program->log[0] = '\0';
}

/* Attaches to one stand-in, and plays a first call, after which it has settled. Returns its pid. */
static uint32_t begin(bool follow)
{
    struct capture_sink sink = {.add_process = add_program,
                                .end_process = end_program,
                                .apply = apply,
                                .heap_state = heap_state,
                                .ready = count_announcement};
    struct error error;

    run = (struct run){.group.limits = ledger_default_limits};
    run.capture = capture_create(&(struct capture_options){.follow = follow, .trusts_libc = true},
                                 script_open, &sink, &error);

    uint32_t pid = start_stand_in();
    assert_true(capture_attach(run.capture, pid, &error));
    queue_call(pid, EVENT_ALLOCATED, BLOCK, 0);
    play();
    assert_string_equal(run.programs.items[0]->log, "uua");
    clear_log(run.programs.items[0]);
    return pid;
}

static void end(void)
{
    capture_finish(run.capture);
    VECTOR_FOR_EACH(each, &script.attachments) {
        assert_true((*each)->is_silent && (*each)->is_detached);
        assert_int_equal(word_map_count(&(*each)->rules), 0);
    }
    VECTOR_FOR_EACH(each, &run.programs) {
        ledger_destroy((*each)->ledger);
        free((*each)->log);
        free(*each);
    }
    VECTOR_FOR_EACH(each, &run.stand_ins) {
        close(each->input);
        waitpid((pid_t)each->pid, NULL, 0);
    }
    capture_destroy(run.capture);
    label_store_free(&run.group.labels);
    vector_free(&run.programs);
    vector_free(&run.stand_ins);
}

struct outcome {
    uint64_t live_blocks;
    uint64_t dropped_events;
    size_t findings;
};

static struct outcome outcome_of(const struct program *program)
{
    struct ledger_summary summary =
        ledger_summarize(program->ledger, capture_elapsed_ns(run.capture));
    struct outcome outcome = {summary.figures.totals[STORAGE_MALLOC].tally.live_blocks,
                              summary.figures.dropped_events, summary.findings.count};

    ledger_summary_free(&summary);
    return outcome;
}

/* Plays an allocation at `pc`, and returns its frame, which is NULL if the stack is cut there. */
static const struct frame *frame_at(const struct program *program, uint64_t pc)
{
    const struct stack_store *stacks = capture_stacks(run.capture);

    queue_call(program->facts->pid, EVENT_ALLOCATED, OTHER_BLOCK + 128 * script.steps.count, 0);
    vector_last(&script.steps)->pc = pc;
    play();

    struct raw_stack stack = stack_store_get(stacks, program->latest_allocation.stack);
    return stack.depth ? &stacks->frames.items[stack.frames[0] - 1] : NULL;
}

TEST(recording_begins_once_every_module_is_covered)
{
    uint32_t pid = begin(true);
    const struct scripted_attachment *attachment = script_attachment(pid);
    const struct program *program = run.programs.items[0];

    assert_int_equal(run.announcements, 1);
    assert_true(attachment->settings.is_recording && attachment->settings.has_glibc);
    assert_false(attachment->settings.can_hold);
    assert_int_equal(attachment->objects.count, 2); /* libc and the loader */
    assert_int_equal(attachment->objects_before_recording, 2);
    assert_string_equal(program->facts->comm, "cat");
    assert_true(string_list_has(&program->facts->allocators, "glibc"));
    assert_between(program->latest_allocation.time_ns, 1, capture_elapsed_ns(run.capture));
    end();
}

TEST(a_child_inherits_the_blocks_and_the_losses_of_its_parent)
{
    uint32_t parent_pid = begin(true);
    uint32_t child_pid = start_stand_in();

    script_attachment(parent_pid)->drops = 3;
    queue_fork(child_pid, parent_pid, false);
    queue_call(child_pid, EVENT_FREED, BLOCK, 0);
    vector_push(&script.steps, (struct step){STEP_EXIT, child_pid,
                                             .lifecycle.wait_status = W_EXITCODE(0, SIGSEGV)});
    play();

    const struct program *parent = run.programs.items[0];
    const struct program *child = run.programs.items[1];
    assert_ptr_equal(child->parent, parent);
    assert_int_equal(child->facts->parent_pid, parent_pid);
    assert_string_equal(parent->log, "d3");
    assert_string_equal(child->log, "kuufe");
    assert_int_equal(outcome_of(parent).live_blocks, 1);
    assert_int_equal(outcome_of(child).live_blocks, 0);
    assert_int_equal(outcome_of(child).dropped_events, 3);
    assert_int_equal(child->facts->ending, ENDING_SIGNAL);
    assert_int_equal(child->facts->ending_number, SIGSEGV);
    assert_null(script_attachment(child_pid));
    assert_int_equal(capture_process_count(run.capture), 1);
    end();
}

TEST(an_exec_ends_one_program_and_begins_another)
{
    uint32_t pid = begin(true);
    const struct scripted_attachment *first = script_attachment(pid);

    queue_exec(pid);
    queue_call(pid, EVENT_ALLOCATED, OTHER_BLOCK, 0);
    play();

    const struct program *before = run.programs.items[0];
    const struct program *after = run.programs.items[1];
    assert_string_equal(before->log, "e");
    assert_int_equal(before->facts->ending, ENDING_EXEC);
    assert_true(first->is_detached);
    assert_int_not_equal(script_attachment(pid)->request.seed, first->request.seed);
    assert_null(after->parent);
    assert_string_equal(after->facts->comm, "next");
    assert_string_equal(after->log, "uua");
    assert_int_equal(outcome_of(after).live_blocks, 1);
    end();
}

TEST(a_parent_is_not_judged_while_a_child_of_vfork_uses_its_heap_unseen)
{
    uint32_t parent_pid = begin(false);
    uint32_t child_pid = start_stand_in();

    queue_fork(child_pid, parent_pid, true);
    queue_call(parent_pid, EVENT_FREED, BLOCK, 0);
    play();
    assert_int_equal(script.borrower_pid, child_pid);
    queue_exec(child_pid);
    queue_call(parent_pid, EVENT_ALLOCATED, BLOCK, 0);
    play();

    assert_string_equal(run.programs.items[0]->log, "ufua");
    assert_int_equal(script.borrower_pid, 0);
    /* Children are not followed here, so the new program is not traced. */
    assert_int_equal(run.programs.count, 1);
    assert_false(script_is_watching(&script.source, child_pid));
    end();
}

/* Queues the loader's next list: the stand-in's own libraries, and jemalloc if it `is_loaded`. */
static void queue_libraries(uint32_t pid, bool is_loaded)
{
    struct scripted_attachment *attachment = script_attachment(pid);
    struct library_change change = {.number = ++attachment->loader_changes, .is_whole = true};
    struct library jemalloc = {.bias = LIBRARY_BIAS};
    struct stat status;

    VECTOR_FOR_EACH(module, &attachment->request.space->code.modules) {
        const char *path = module->object ? module->object->path : "";

        if (module->bias != LIBRARY_BIAS)
            vector_push(&change.libraries, (struct library){.bias = module->bias});
        if (text_ends_with(path, "/libc.so.6"))
            snprintf(jemalloc.path, sizeof(jemalloc.path), "%.*slibjemalloc.so.2",
                     (int)(path_basename(path) - path), path);
    }
    assert_int_equal(stat(jemalloc.path, &status), 0);
    jemalloc.inode = status.st_ino;
    if (is_loaded)
        vector_push(&change.libraries, jemalloc);
    vector_push(&script.steps, (struct step){STEP_LIBRARIES, pid, .change = change});
}

TEST(a_library_is_probed_once_and_its_rules_die_with_it)
{
    uint32_t pid = begin(true);
    const struct scripted_attachment *attachment = script_attachment(pid);
    const struct program *program = run.programs.items[0];

    queue_libraries(pid, true);
    queue_libraries(pid, true);
    play();
    assert_int_equal(attachment->caught_up, 2);
    assert_int_equal(attachment->objects.count, 3);
    assert_true(string_list_has(&program->facts->allocators, "jemalloc"));

    const struct object *jemalloc = attachment->objects.items[2];
    uint64_t address = jemalloc->code.items[0].address;
    const struct frame *frame = frame_at(program, LIBRARY_BIAS + address);
    assert_int_equal(frame->kind, FRAME_NATIVE);
    assert_ptr_equal(frame->object, jemalloc);
    assert_int_equal(frame->address, address);
    assert_non_null(word_map_find(&attachment->rules, LIBRARY_BIAS + address));

    queue_libraries(pid, false);
    play();
    assert_int_equal(word_map_count(&attachment->rules), 0);
    assert_null(frame_at(program, LIBRARY_BIAS + address));
    end();
}

TEST(a_library_that_cannot_be_probed_ends_the_trace_of_its_process)
{
    uint32_t pid = begin(true);
    const struct program *program = run.programs.items[0];

    /* This failure only says that the process has ended. */
    script.module_failure = ESRCH;
    queue_libraries(pid, true);
    play();
    assert_non_null(script_attachment(pid));

    script.module_failure = EINVAL;
    queue_libraries(pid, true);
    play();
    assert_null(script_attachment(pid));
    assert_true(string_list_has(&program->facts->notes, "not traced: the script refuses"));
    assert_int_equal(program->facts->allocators.count, 0);
    assert_false(program->has_ended);
    end();
}

/* A stand-in generates no code, so its map is told of some. Returns the id of the frame there. */
static uint32_t generated_frame(const struct program *program)
{
    module_list *modules = &script_attachment(program->facts->pid)->request.space->code.modules;

    modules->count = 0;
    vector_push(modules, (struct module){.start = GENERATED_CODE, .end = GENERATED_CODE + 16});

    const struct frame *frame = frame_at(program, GENERATED_CODE);
    assert_int_equal(frame->kind, FRAME_GENERATED);
    return frame->rule.frame;
}

TEST(generated_code_is_shared_with_a_fork_and_with_no_other_program)
{
    uint32_t parent_pid = begin(true);
    uint32_t in_parent = generated_frame(run.programs.items[0]);
    uint32_t child_pid = start_stand_in();

    queue_fork(child_pid, parent_pid, false);
    play();
    assert_int_equal(generated_frame(run.programs.items[1]), in_parent);
    queue_exec(child_pid);
    play();
    assert_int_not_equal(generated_frame(run.programs.items[2]), in_parent);
    end();
}

TEST(a_drop_is_counted_once_and_its_gap_is_marked_where_it_lies)
{
    uint32_t pid = begin(true);
    struct program *program = run.programs.items[0];

    script_attachment(pid)->drops = 5;
    queue_call(pid, EVENT_ALLOCATED, OTHER_BLOCK, 2);
    /* Another thread has read the count a moment earlier. */
    queue_call(pid, EVENT_FREED, OTHER_BLOCK, 1);
    play();
    assert_string_equal(program->log, "d2af");

    /* A dump counts ahead of the events, which still get their gap. */
    clear_log(program);
    capture_catch_up(run.capture);
    queue_call(pid, EVENT_ALLOCATED, OTHER_BLOCK, 2);
    queue_call(pid, EVENT_FREED, OTHER_BLOCK, 5);
    queue_call(pid, EVENT_ALLOCATED, OTHER_BLOCK, 5);
    play();
    assert_string_equal(program->log, "d3ad0fa");
    assert_int_equal(outcome_of(program).dropped_events, 5);
    end();
}

TEST(the_blocks_of_a_batch_get_no_gaps_of_their_own)
{
    uint32_t parent_pid = begin(false);

    queue_fork(start_stand_in(), parent_pid, true);
    queue_call(parent_pid, EVENT_FREED, BLOCK, 0);
    queue_call(parent_pid, EVENT_BATCHED, OTHER_BLOCK, 0);
    play();
    assert_string_equal(run.programs.items[0]->log, "ufb");
    end();
}

TEST(a_second_free_is_a_finding_only_without_a_gap_before_it)
{
    for (uint32_t drops = 0; drops <= 1; drops++) {
        uint32_t pid = begin(true);

        script_attachment(pid)->drops = drops;
        queue_call(pid, EVENT_FREED, BLOCK, 0);
        queue_call(pid, EVENT_FREED, BLOCK, drops);
        play();
        assert_int_equal(outcome_of(run.programs.items[0]).findings, !drops);
        end();
    }
}

TEST(an_exit_that_was_dropped_is_found_and_reported)
{
    uint32_t pid = begin(true);
    string_list notes = {0};

    script_unwatch(&script.source, pid);
    script.lost_lifecycle_events = 1;
    capture_catch_up(run.capture);
    capture_describe_limits(run.capture, &notes);

    assert_int_equal(run.programs.items[0]->facts->ending, ENDING_UNKNOWN);
    assert_int_equal(capture_process_count(run.capture), 0);
    assert_true(
        string_list_has(&notes, "1 forks, execs or exits were lost; try a larger --ring-size"));
    string_list_free(&notes);
    end();
}

RUN_TESTS(cmocka_unit_test(recording_begins_once_every_module_is_covered),
          cmocka_unit_test(a_child_inherits_the_blocks_and_the_losses_of_its_parent),
          cmocka_unit_test(an_exec_ends_one_program_and_begins_another),
          cmocka_unit_test(a_parent_is_not_judged_while_a_child_of_vfork_uses_its_heap_unseen),
          cmocka_unit_test(a_library_is_probed_once_and_its_rules_die_with_it),
          cmocka_unit_test(a_library_that_cannot_be_probed_ends_the_trace_of_its_process),
          cmocka_unit_test(generated_code_is_shared_with_a_fork_and_with_no_other_program),
          cmocka_unit_test(a_drop_is_counted_once_and_its_gap_is_marked_where_it_lies),
          cmocka_unit_test(the_blocks_of_a_batch_get_no_gaps_of_their_own),
          cmocka_unit_test(a_second_free_is_a_finding_only_without_a_gap_before_it),
          cmocka_unit_test(an_exit_that_was_dropped_is_found_and_reported))

#include "source/gate/recorder_room.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "arch/pages.h"
#include "arch/system_calls.h"
#include "source/gate/obstacles.h"
#include "source/gate/spliced_file.h"

enum {
    MIN_BACKLOG = 8,
    MAX_MAIN_STACK_BYTES = 1 << 30,
};

static uint32_t backlog_of(const struct proc_mapping *mapping)
{
    return (uint32_t)((mapping->end - mapping->start - buffer_bytes(0)) / sizeof(struct chunk));
}

static const struct proc_mapping *find_buffer(const struct proc_maps *maps)
{
    VECTOR_FOR_EACH(mapping, &maps->mappings) {
        const struct proc_mapping *lanes =
            spliced_file_is_buffer(mapping) ? proc_maps_find(maps, mapping->start - 1) : NULL;

        if (lanes && lanes->writable && mapping->start - lanes->start >= RECORDER_BUFFER_OFFSET &&
            backlog_of(mapping) - MIN_BACKLOG <= BUFFER_MAX_CHUNKS - BUFFER_LANES - MIN_BACKLOG &&
            roundup(buffer_bytes(backlog_of(mapping)), arch_page_bytes()) ==
                mapping->end - mapping->start)
            return mapping;
    }
    return NULL;
}

/* See gate/recorder/system.c. */
static void foresee_calls(struct errand *errand, struct recorder_needs needs)
{
    const struct errand_argument any = {.kind = ERRAND_UNKNOWN};
    const struct errand_call calls[] = {
        {"futex", SYS_futex, .arguments = {any, {.value = FUTEX_WAIT}, any, any, any, any}},
        {"futex", SYS_futex, .arguments = {any, {.value = FUTEX_WAKE}, any, any, any, any}},
        {"rt_sigprocmask", SYS_rt_sigprocmask,
         .arguments = {{.value = UINT64_MAX}, any, {.value = 0}, {.value = 8}, any, any}},
        {"getpid", SYS_getpid, .arguments = {any, any, any, any, any, any}},
        {"clock_gettime", SYS_clock_gettime,
         .arguments = {{.value = CLOCK_MONOTONIC}, any, any, any, any, any}},
        {"question for the thread pointer", ARCH_STARTUP_CALL,
         .arguments = {{.value = ARCH_THREAD_POINTER_QUESTION}, any, any, any, any, any}},
        {"mincore", SYS_mincore, .arguments = {any, any, any, any, any, any}},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++) {
        if ((calls[i].number == SYS_mincore && !needs.clears) ||
            (calls[i].number == ARCH_STARTUP_CALL && !needs.has_just_begun) ||
            calls[i].number == ARCH_NO_CALL)
            continue;
        vector_push(&errand->calls, calls[i]);
        vector_last(&errand->calls)->is_for_later = true;
    }
}

/* The process could shrink the file, and a read of what it has lost would kill memtrace. */
static int open_buffer(uint32_t tid, const struct proc_mapping *mapping, const errand_files *files)
{
    int file = spliced_file_open(tid, mapping, files);
    struct stat status;

    if (file >= 0 && fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
        fstat(file, &status) == 0 && (uint64_t)status.st_size == mapping->end - mapping->start)
        return file;
    cleanup_descriptor(&file);
    return -1;
}

int recorder_room_map(struct recorder_room *room, const struct splice *splice,
                      const struct splice_request *request, struct recorder_needs needs,
                      struct error *error)
{
    const uint32_t tid = request->code->tid;
    struct proc_maps maps = proc_read_maps(tid);
    const struct proc_mapping *mapping = find_buffer(&maps);
    uint64_t old_inode = mapping ? mapping->inode : 0;
    uint64_t backlog = MAX(needs.backlog_bytes / BUFFER_CHUNK_BYTES, MIN_BACKLOG);
    uint64_t bytes = mapping ? mapping->end - mapping->start
                             : roundup(buffer_bytes((uint32_t)backlog), arch_page_bytes());
    errand_files files = {0};
    struct errand errand = splice_prepare_errand(splice, request, &maps, &files);
    int file = -1;

    spliced_file_order_buffer(&errand, splice_gate(splice), mapping, bytes);
    foresee_calls(&errand, needs);
    if (obstacles_check_file_size(tid, bytes, error) &&
        obstacles_run_errand(request->code, &maps, &errand, error)) {
        proc_maps_free(&maps);
        maps = proc_read_maps(tid);
        mapping = find_buffer(&maps);
        file = mapping && mapping->inode != old_inode ? open_buffer(tid, mapping, &files) : -1;
        if (file >= 0)
            *room = (struct recorder_room){mapping->start - RECORDER_BUFFER_OFFSET,
                                           backlog_of(mapping)};
        else
            error_set(error, "the kernel would not map the gate's buffer");
    }
    vector_free(&errand.calls);
    errand_files_close(&files);
    proc_maps_free(&maps);
    return file;
}

/* The kernel maps nothing where the stack may grow, but its limit can have been raised since. */
static void find_main_stack(struct recorder_settings *settings, uint32_t tid)
{
    struct proc_maps maps = proc_read_maps(tid);
    const struct proc_mapping *stack = proc_maps_find_named(&maps, "[stack]");
    uint64_t limit = proc_read_limit(tid, RLIMIT_STACK);

    if (stack && stack > maps.mappings.items) {
        uint64_t room = MIN(MIN(limit, MAX_MAIN_STACK_BYTES), stack->end - stack[-1].end);

        settings->main_stack_start = MIN(stack->start, stack->end - room);
        settings->main_stack_end = stack->end;
    }
    proc_maps_free(&maps);
}

static bool has_own_clock(uint32_t tid)
{
    AUTO_FREE char *offsets = proc_read(tid, "timens_offsets", NULL);
    AUTO_FREE char *own = proc_read((uint32_t)getpid(), "timens_offsets", NULL);

    return offsets && own && strcmp(offsets, own) != 0;
}

struct recorder_settings recorder_room_describe(const struct recorder_room *room,
                                                const struct splice_request *request)
{
    struct recorder_settings settings = {room->backlog, .page_bytes = (uint32_t)arch_page_bytes()};

    VECTOR_FOR_EACH(module, &request->code->modules) {
        const struct probe_plan *plan = module->object ? probe_plan_for(module->object) : NULL;

        if (plan && plan->clock && strcmp(module->object->path, "[vdso]") == 0 &&
            !has_own_clock(request->code->tid))
            settings.clock = module->bias + plan->clock;
    }
    find_main_stack(&settings, request->code->tid);
    return settings;
}

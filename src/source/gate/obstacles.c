#include "source/gate/obstacles.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "arch/errand_code.h"
#include "arch/pages.h"
#include "base/text.h"
#include "object/diversion_plan.h"

enum {
    /* This much is left to the program. */
    SPARE_MAPPINGS = 1024,
    SPARE_BYTES = 16 << 20,
};

/* A kernel can be set to honour a page's protection. This tries a page of memtrace's own. */
static bool can_write_to_code(void)
{
    AUTO_CLOSE int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    void *page = mmap(NULL, arch_page_bytes(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool is_refused =
        memory >= 0 && page != MAP_FAILED && pwrite(memory, "", 1, (off_t)(uintptr_t)page) != 1;

    if (page != MAP_FAILED)
        munmap(page, arch_page_bytes());
    return !is_refused;
}

bool obstacles_check_process(uint32_t tid, int memory, struct error *error)
{
    struct proc_status status;

    if (!proc_read_status(tid, &status) || !status.has_memory)
        return error_set(error, "it has ended");
    if (memory < 0)
        return error_set(error, "its /proc/PID/mem cannot be opened for writing");
    if (!can_write_to_code())
        return error_set(error, "the kernel's proc_mem.force_override keeps /proc/PID/mem from "
                                "writing to code");
    return !status.has_shadow_stack || error_set(error, "it has a shadow stack");
}

bool obstacles_check_sampling(uint32_t tid, const struct gate_survey *survey,
                              const struct proc_maps *maps, struct error *error)
{
    /* A stub reads the thread pointer, which libc has set up in each of its threads. */
    if (!survey->has_libc)
        return error_set(error, "no libc was found in it");
    return proc_can_open_mappings(tid, maps) ||
           error_set(error, "a probe in the gate takes root, or CAP_CHECKPOINT_RESTORE");
}

static bool is_loaded_code(const struct proc_maps *maps, uint64_t address)
{
    const struct proc_mapping *mapping = proc_maps_find(maps, address);

    return mapping && mapping->executable && !mapping->shared && mapping->inode;
}

bool obstacles_check_module(const struct gate_survey *survey, const struct module *module,
                            const struct proc_maps *maps, struct error *error)
{
    const struct diversion_plan *plan = diversion_plan_for(module->object);
    const char *file = path_basename(module->object->path);

    if (plan->thrower && survey->handles_exceptions)
        return error_set(error, "%s in %s may throw an exception, which must not pass the gate",
                         plan->thrower, file);

    bool is_usual = true;

    VECTOR_FOR_EACH(function, &plan->functions)
        is_usual &= is_loaded_code(maps, module->bias + function->code.start);
    VECTOR_FOR_EACH(request, &plan->client_requests)
        is_usual &= is_loaded_code(maps, module->bias + request->code.start);
    return is_usual || error_set(error, "the code of %s is not mapped as a loader maps it", file);
}

static size_t max_mappings(void)
{
    AUTO_FCLOSE FILE *setting = fopen("/proc/sys/vm/max_map_count", "re");
    char text[32];

    return setting && fgets(text, sizeof(text), setting) ? strtoull(text, NULL, 10) : SIZE_MAX;
}

/*
 * The rest of the page in which a file's code ends. A thread may still be in bytes that differ from
 * the file, if a memtrace was killed during an errand.
 */
static uint64_t find_foothold(const struct module *module, int memory, const struct proc_maps *maps)
{
    const struct segment *segment = vector_last(&module->object->code);
    uint64_t end = module->bias + segment->address + segment->size;
    const struct proc_mapping *mapping = proc_maps_find(maps, end - 1);
    bool is_vdso = mapping && strcmp(mapping->path, "[vdso]") == 0;

    if (!mapping || !mapping->executable || mapping->writable || mapping->shared ||
        (!mapping->inode && !is_vdso))
        return 0;
    /* A program may read any part of the vDSO's file. */
    if (is_vdso)
        end = mapping->start + (uint64_t)module->object->status.st_size;
    for (uint64_t start =
             (is_vdso ? mapping->end : roundup(end, arch_page_bytes())) - ERRAND_FOOTHOLD_BYTES;
         start >= end; start -= ERRAND_FOOTHOLD_BYTES) {
        uint8_t present[ERRAND_FOOTHOLD_BYTES];
        const uint8_t zeros[ERRAND_FOOTHOLD_BYTES] = {0};
        uint8_t stored[ERRAND_FOOTHOLD_BYTES] = {0};

        if (pread(memory, present, sizeof(present), (off_t)start) == sizeof(present) &&
            pread(module->object->descriptor, stored, sizeof(stored),
                  (off_t)(start - mapping->start + mapping->file_offset)) >= 0 &&
            (memcmp(present, stored, sizeof(present)) == 0 ||
             memcmp(present, zeros, sizeof(zeros)) == 0))
            return start;
    }
    return 0;
}

static bool has_room(uint32_t tid, const struct proc_maps *maps, const struct errand *errand)
{
    uint64_t bytes = errand->room_bytes + errand->calls.count * arch_page_bytes() + SPARE_BYTES;

    VECTOR_FOR_EACH(mapping, &maps->mappings)
        bytes += mapping->end - mapping->start;
    return bytes <= proc_read_limit(tid, RLIMIT_AS);
}

static bool has_free_descriptor(uint32_t tid)
{
    number_list descriptors = proc_list_numbers(tid, "fd");
    uint64_t limit = proc_read_limit(tid, RLIMIT_NOFILE);
    uint64_t used = 0;

    VECTOR_FOR_EACH(number, &descriptors)
        used += *number < limit;
    vector_free(&descriptors);
    return used < limit;
}

bool obstacles_check_file_size(uint32_t tid, uint64_t bytes, struct error *error)
{
    return bytes <= proc_read_limit(tid, RLIMIT_FSIZE) ||
           error_set(error, "its `ulimit -f` is too low for the gate's buffer");
}

static bool check_errand(const struct code_map *code, const struct proc_maps *maps,
                         const struct errand *errand, struct error *error)
{
    struct proc_status status;

    if (proc_read_status(code->tid, &status) && status.state == 'T')
        return error_set(error, "it is stopped, and none of its threads can map the gate");
    if (maps->mappings.count + errand->calls.count + SPARE_MAPPINGS > max_mappings())
        return error_set(error, "it has nearly as many mappings as vm.max_map_count allows");
    if (!has_room(code->tid, maps, errand))
        return error_set(error, "its address space is full, or nearly so, by `ulimit -v`");
    if (!has_free_descriptor(code->tid))
        return error_set(error, "it has no descriptor to spare");
    return true;
}

/* Other files call libc, the loader and an allocator only as the calling convention says. */
static void add_plain_code(const struct module *module, span_list *plain)
{
    const struct probe_plan *plan = probe_plan_for(module->object);

    if (path_is_library(module->object->path) &&
        (plan->process_exit || plan->debug_address || plan->is_allocator_library))
        vector_push(plain, (struct span){module->start, module->end});
    VECTOR_FOR_EACH(function, &plan->heap_functions)
        vector_push(plain, (struct span){module->bias + function->code.start,
                                         module->bias + function->code.end});
}

/* One foothold does, unless it matters where the thread will be. */
static bool survey_code(const struct code_map *code, const struct proc_maps *maps,
                        struct errand *errand, struct error *error)
{
    const size_t wanted = errand_code_reaches(0, UINT64_C(1) << ARCH_ADDRESS_BITS) ? 1 : SIZE_MAX;

    VECTOR_FOR_EACH(module, &code->modules) {
        if (!module->object || !module->object->code.count ||
            probe_plan_for(module->object)->is_spliced_gate)
            continue;

        uint64_t foothold =
            errand->footholds.count < wanted ? find_foothold(module, errand->memory, maps) : 0;
        if (foothold)
            vector_push(&errand->footholds, foothold);
        add_plain_code(module, &errand->plain_code);
    }
    span_list_merge(&errand->plain_code);
    return errand->footholds.count ||
           error_set(error, "none of its pages of code has a few bytes to spare");
}

bool obstacles_run_errand(const struct code_map *code, const struct proc_maps *maps,
                          struct errand *errand, struct error *error)
{
    bool is_done = check_errand(code, maps, errand, error) &&
                   survey_code(code, maps, errand, error) && errand_run(errand, error);

    vector_free(&errand->calls);
    vector_free(&errand->footholds);
    vector_free(&errand->plain_code);
    return is_done;
}

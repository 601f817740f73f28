/*
 * Reads any bytes as a file that a target has mapped: plans its probes, and unwinds and names
 * addresses in it. The working folder is the target's root, where the seeds' .dwo file lies.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "object/call_frames.h"
#include "object/probe_plan.h"
#include "object/symbolizer.h"

enum {
    MAX_SEGMENTS = 4,
    ADDRESSES_PER_SEGMENT = 24,
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
const char *__lsan_default_suppressions(void);

/* libelf forgets the sections that it has read if libdw later has it read a damaged file whole. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libelf.so";
}

static void check_plan(struct object *object)
{
    VECTOR_FOR_EACH(probe, &probe_plan_for(object)->probes) {
        if (probe->file_offset >= (uint64_t)object->status.st_size)
            abort();
    }
}

static void look_up(struct symbolizer *symbolizer, struct object *object, uint64_t address)
{
    source_frames frames = {0};

    call_frames_rule(object, address);
    probe_plan_frame_role(object, address);
    symbolizer_resolve(symbolizer, object, address, &frames);
    if (!frames.count || vector_last(&frames)->inlined)
        abort();
    vector_free(&frames);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_CLOSE int root = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct file_view files = {.root = root, .uid = geteuid(), .gid = getegid()};
    struct probe_policy policy = {.is_tracer = size % 3 == 1, .sampling = size % 5 == 1};
    int file = memfd_create("object", MFD_CLOEXEC);

    if (pwrite(file, bytes, size, 0) != (ssize_t)size)
        abort();

    struct object *object = object_create(file, size % 2 ? "/libseed.so" : "/seed", &files);
    struct symbolizer *symbolizer = symbolizer_create(NULL);

    object->policy = &policy;
    check_plan(object);
    look_up(symbolizer, object, object->entry);
    for (size_t i = 0; i < object->code.count && i < MAX_SEGMENTS; i++) {
        const struct segment *segment = &object->code.items[i];

        for (uint64_t step = 0; step < ADDRESSES_PER_SEGMENT; step++)
            look_up(symbolizer, object,
                    segment->address + segment->size * step / ADDRESSES_PER_SEGMENT);
    }
    symbolizer_destroy(symbolizer);
    object_destroy(object);
    return 0;
}

/*
 * Reads any bytes as a file that a target has mapped: plans its probes and diversions, and unwinds
 * and names addresses in it. The working folder is the target's root, where the seeds' .dwo file
 * lies. The bytes are also read as the .dwp file of one seed, and as the supplementary file of
 * another.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "object/call_frames.h"
#include "object/callees.h"
#include "object/diversion_plan.h"
#include "object/function_extents.h"
#include "object/leak_checker.h"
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
    VECTOR_FOR_EACH(function, &diversion_plan_for(object)->functions) {
        VECTOR_FOR_EACH(point, &function->points) {
            if (!object_segment_at(object, point->address))
                abort();
        }
    }
}

static void look_up(struct symbolizer *symbolizer, struct object *object, uint64_t address)
{
    source_frames frames = {0};
    callee_names callees = object->elf ? callees_find(object, address) : (callee_names){0};

    vector_free(&callees);
    call_frames_rule(object, address);
    probe_plan_frame_role(object, address);
    symbolizer_resolve(symbolizer, object, address, &frames);
    if (!frames.count || vector_last(&frames)->inlined)
        abort();
    vector_free(&frames);
}

/* It takes over `file`, and `size` chooses the policy. */
static void read_object(int file, const char *path, const char *root_folder, size_t size)
{
    AUTO_CLOSE int root = open(root_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct file_view files = {.root = root, .uid = geteuid(), .gid = getegid()};
    struct custom_function named = {
        {"pool_get", {WIRE_ALLOCATE, WIRE_NO_ARGUMENT, 0, WIRE_NO_ARGUMENT}}, false};
    struct custom_allocator custom = {{&named, 1, 1}};
    struct probe_policy policy = {&custom, .is_tracer = size % 3 == 1, .sampling = size % 5 == 1,
                                  .scans = size % 4 != 1};
    struct object *object = object_create(file, path, &files);
    struct symbolizer *symbolizer = symbolizer_create(NULL);

    object->policy = &policy;
    check_plan(object);

    struct function_extents extents = function_extents_read(object->elf);
    function_extents_free(&extents);
    leak_checker_is_started_by(object);
    look_up(symbolizer, object, object->entry);
    for (size_t i = 0; i < object->code.count && i < MAX_SEGMENTS; i++) {
        const struct segment *segment = &object->code.items[i];

        for (uint64_t step = 0; step < ADDRESSES_PER_SEGMENT; step++)
            look_up(symbolizer, object,
                    segment->address + segment->size * step / ADDRESSES_PER_SEGMENT);
    }
    symbolizer_destroy(symbolizer);
    object_destroy(object);
}

static void write_input(int file, const uint8_t *bytes, size_t size)
{
    if (pwrite(file, bytes, size, 0) != (ssize_t)size)
        abort();
}

/* Puts the bytes where the seed seeks its companion, in a root that has nothing else. */
static void read_companion(const char *seed, const char *name, const uint8_t *bytes, size_t size)
{
    char root[] = "../root-XXXXXX";
    int object = open(seed, O_RDONLY | O_CLOEXEC);

    if (object < 0 || !mkdtemp(root))
        abort();

    AUTO_FREE char *path = string_format("%s/%s", root, name);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    write_input(file, bytes, size);
    read_object(object, "/seed", root, size);
    unlink(path);
    rmdir(root);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int file = memfd_create("object", MFD_CLOEXEC);

    write_input(file, bytes, size);

    Elf *elf = elf_file_open(file);
    if (elf_file_section(elf, ".debug_cu_index"))
        read_companion("packed", "seed.dwp", bytes, size);
    if (elf_file_section(elf, ".debug_sup"))
        read_companion("supplemented", "supplement", bytes, size);
    elf_end(elf);
    read_object(file, size % 2 ? "/libseed.so" : "/seed", ".", size);
    return 0;
}

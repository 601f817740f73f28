#include "inspect/core_image.h"

#include <sys/param.h>

#include "base/units.h"
#include "inspect/core_code.h"
#include "inspect/core_command.h"
#include "inspect/core_maps.h"
#include "model/thread_registers.h"

struct core_image {
    struct process_image image;
    struct core_facts facts;
    struct core_file core;
    struct core_memory memory;
    struct mapped_files *files;
    bool has_exact_holes;
};

static bool read_anywhere(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct core_image *self = context;

    return core_memory_read(&self->memory, address, buffer, size, false);
}

static bool peek(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct core_image *self = context;

    return core_memory_read(&self->memory, address, buffer, size, true);
}

/* The mapping is a debugger's zeros, which core_maps.c has recognised as a guard or a reserve. */
static bool is_padding(const struct core_image *self, const struct proc_mapping *mapping)
{
    const struct core_segment *segment = core_memory_segment_at(&self->memory, mapping->start);

    return segment && segment->readable && !mapping->readable;
}

static uint64_t find_present(void *context, struct span range, span_list *present)
{
    const struct core_image *self = context;
    const struct proc_mapping *mapping = proc_maps_find(&self->image.maps, range.start);

    if (mapping && is_padding(self, mapping))
        return MIN(range.end, mapping->end);
    return core_memory_find(&self->memory, range, 0, present);
}

/*
 * A page of zeros counts only where an untouched one would have been a hole. That is never so in a
 * file or in shared memory, all of whose pages the kernel fetches to write the core.
 */
static uint64_t find_resident(void *context, struct span range, span_list *resident)
{
    const struct core_image *self = context;
    const struct proc_mapping *mapping = proc_maps_find(&self->image.maps, range.start);
    unsigned skipped = self->has_exact_holes ? 0 : CORE_SKIP_ZEROS;

    if (mapping &&
        (mapping->inode ? !mapping->writable && !mapping->shared : is_padding(self, mapping)))
        return MIN(range.end, mapping->end);
    if (mapping && mapping->inode)
        skipped = CORE_SKIP_ZEROS | CORE_SKIP_FILES_OWN;
    return core_memory_find(&self->memory, range, skipped, resident);
}

static bool has_page(void *context, uint64_t page)
{
    span_list present = {0};

    page -= page % ARCH_MIN_PAGE_BYTES;
    find_present(context, (struct span){page, page + ARCH_MIN_PAGE_BYTES}, &present);

    bool is_present = present.count > 0;
    vector_free(&present);
    return is_present;
}

static bool should_stop(void *context __attribute__((unused)))
{
    return false;
}

/* It goes by the name, since the device may have been on another machine. */
static bool is_device(void *context __attribute__((unused)), const struct proc_mapping *mapping)
{
    return proc_path_suggests_device(mapping->path);
}

/* A core has nothing of what the kernel keeps for a descriptor, such as the data of epoll. */
static void list_kernel_pointers(void *context __attribute__((unused)),
                                 kernel_pointers *pointers __attribute__((unused)))
{
}

static void add_threads(struct core_image *self)
{
    VECTOR_FOR_EACH(thread, &self->core.notes.threads) {
        struct thread_state state = {.tid = thread->tid};
        uint64_t code = 0;

        if (ARCH_CALL_NUMBER_SET != 0)
            read_anywhere(self, arch_thread_place(&thread->general).position.pc - sizeof(uint32_t),
                          &code, sizeof(code));
        arch_note_call(&thread->general, code);
        thread_state_set_registers(&state, &thread->general, thread->vector_words.items,
                                   thread->vector_words.count);
        vector_free(&thread->vector_words);
        vector_push(&self->image.threads, state);
    }
}

static struct core_facts facts_of(const struct core_memory *memory)
{
    const struct core_file *core = memory->core;
    const struct core_notes *notes = &core->notes;

    return (struct core_facts){.pid = notes->pid ?: notes->threads.items[0].tid,
                               .parent_pid = notes->parent_pid,
                               .uid = notes->uid,
                               .gid = notes->gid,
                               .comm = string_copy(notes->comm),
                               .command = core_command_read(memory),
                               .written_at = core->written_at,
                               .is_whole = !core->lost_bytes};
}

/* Whether it is the data of a program or a library, which includes the zeroed part at its end. */
static bool is_modules_data(const struct process_image *image, const struct proc_mapping *mapping)
{
    const struct module *module = vector_floor(&image->code->modules, start, mapping->start);

    if (mapping->inode)
        return proc_mapping_is_of_module(&image->maps, mapping);
    return module && module->object &&
           mapping->end - image->page_bytes < module->bias + module->object->extent.end;
}

/*
 * The kernel leaves out a private mapping that was never written in just the same way as one that
 * it must not dump. Only a module's data is taken for the harmless kind.
 */
static uint64_t count_left_out(const struct core_image *self)
{
    uint64_t bytes = 0;

    VECTOR_FOR_EACH(segment, &self->core.segments) {
        const struct proc_mapping *mapping = proc_maps_find(&self->image.maps, segment->start);

        if (segment->writable && !proc_path_suggests_device(mapping->path) &&
            !is_modules_data(&self->image, mapping))
            bytes += segment->end - segment->start - segment->written_bytes;
    }
    return bytes;
}

/* A debugger does not even list what it leaves out, so only a missing stack gives that away. */
static bool lacks_stack(const struct core_image *self)
{
    uint64_t address = self->core.notes.stack_address;

    return address && !core_memory_segment_at(&self->memory, address);
}

static bool has_lost_writable_memory(const struct core_file *core)
{
    VECTOR_FOR_EACH(segment, &core->segments) {
        if (segment->writable && segment->stored_bytes < segment->written_bytes)
            return true;
    }
    return false;
}

static void note_missing_memory(struct core_image *self)
{
    string_list *notes = &self->facts.notes;
    uint64_t left_out = count_left_out(self);

    if (self->core.lost_bytes)
        vector_push(notes, string_format("The core is cut short: its last %s are missing. Write it "
                                         "with `ulimit -c unlimited` and enough room on the disk.",
                                         format_size(self->core.lost_bytes).text));
    if (left_out)
        vector_push(notes,
                    string_format("The core leaves out %s of writable memory. It was never "
                                  "written, or coredump_filter or MADV_DONTDUMP excludes it.",
                                  format_size(left_out).text));
    if (lacks_stack(self))
        vector_push(notes, string_copy("The core leaves out the stack, and probably the heap. Set "
                                       "bit 0 of /proc/PID/coredump_filter, and write it again."));
    if (left_out || lacks_stack(self) || has_lost_writable_memory(&self->core))
        self->image.unread = "memory that the core leaves out";
    if (!self->core.notes.files.count)
        vector_push(notes, string_copy("The core does not list the mapped files, so names of "
                                       "globals and types may be missing."));
}

struct process_image *core_image_open(const char *path, struct error *error)
{
    struct core_image *self = memory_zeroed(1, sizeof(*self));

    if (!core_file_open(&self->core, path, error)) {
        core_file_close(&self->core);
        free(self);
        return NULL;
    }
    self->memory = core_memory_open(&self->core, &self->image.maps);
    self->has_exact_holes = core_memory_has_exact_holes(&self->memory);
    self->facts = facts_of(&self->memory);
    self->image = (struct process_image){
        .pid = self->facts.pid,
        .page_bytes = core_notes_page_bytes(&self->core.notes),
        .memory = {self, find_present, read_anywhere, peek, should_stop, NULL},
        .find_resident = find_resident,
        .has_page = has_page,
        .is_device = is_device,
        .list_kernel_pointers = list_kernel_pointers};
    core_maps_list(&self->memory, &self->image.maps);
    self->files = core_code_open(&self->memory, &self->image.maps, &self->facts.notes);
    self->image.code = &self->files->code;
    add_threads(self);
    note_missing_memory(self);
    return &self->image;
}

const struct core_facts *core_image_facts(const struct process_image *image)
{
    return &((const struct core_image *)image)->facts;
}

void core_image_close(struct process_image *image)
{
    struct core_image *self = (struct core_image *)image;

    if (!self)
        return;
    mapped_files_close(self->files);
    core_memory_close(&self->memory);
    core_file_close(&self->core);
    proc_maps_free(&image->maps);
    thread_list_free(&image->threads);
    free(self->facts.comm);
    string_list_free(&self->facts.command);
    string_list_free(&self->facts.notes);
    free(self);
}

#include "object/object.h"

#include <sys/param.h>

#include "arch/instruction_flow.h"
#include "object/callees.h"
#include "object/diversion_plan.h"
#include "object/elf_file.h"
#include "object/frame_table.h"
#include "object/probe_plan.h"

/* Searches go through whole segments, so a damaged file's may neither wrap around nor pile up. */
static void add_segment(struct object *object, const GElf_Phdr *header, uint64_t *allowance)
{
    struct segment segment = {
        header->p_vaddr, header->p_offset,
        MIN(header->p_filesz, (uint64_t)object->status.st_size - header->p_offset)};

    if (segment.address > INT64_MAX || segment.size > *allowance)
        return;
    *allowance -= segment.size;
    vector_push(&object->loaded, segment);
    if (header->p_flags & PF_X)
        vector_push(&object->code, segment);
}

static void read_segments(struct object *object)
{
    uint64_t file_size = (uint64_t)object->status.st_size;
    uint64_t allowance = 2 * file_size;
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(object->elf, i, &header); i++) {
        if (header.p_type == PT_LOAD && !object->extent.end)
            object->extent.start = header.p_vaddr;
        if (header.p_type == PT_LOAD)
            object->extent.end = header.p_vaddr + header.p_memsz;
        if (header.p_type == PT_TLS)
            object->thread_local_bytes = header.p_memsz + header.p_align;
        if (header.p_type == PT_INTERP)
            object->has_interpreter = true;
        if (header.p_type == PT_LOAD && header.p_offset < file_size)
            add_segment(object, &header, &allowance);
    }
}

static enum object_kind classify(Elf *elf, const GElf_Ehdr *header)
{
    if (gelf_getclass(elf) != ELFCLASS64)
        return OBJECT_32_BIT;
    if (!instruction_flow_knows_machine(header->e_machine))
        return OBJECT_FOREIGN;
    if (elf_file_section(elf, ".go.buildinfo") || elf_file_section(elf, ".gopclntab") ||
        elf_file_section(elf, ".note.go.buildid"))
        return OBJECT_GO;
    return OBJECT_NATIVE;
}

struct object *object_create(int descriptor, const char *path, const struct file_view *files)
{
    struct object *object = memory_zeroed(1, sizeof(*object));
    GElf_Ehdr header;

    object->path = string_copy(path);
    object->descriptor = descriptor;
    object->files = file_view_share(files);
    if (descriptor < 0 || fstat(descriptor, &object->status) != 0)
        return object;
    object->elf = elf_file_open(descriptor);
    if (object->elf && gelf_getehdr(object->elf, &header)) {
        object->kind = classify(object->elf, &header);
        object->entry = header.e_entry;
        object->build_id = elf_file_build_id(object->elf);
        object->has_fixed_addresses = header.e_type == ET_EXEC;
        read_segments(object);
    }
    return object;
}

void object_close(struct object *object)
{
    probe_plan_destroy(object->probe_plan);
    callee_table_destroy(object->callee_table);
    diversion_plan_destroy(object->diversion_plan);
    frame_table_destroy(object->frame_table);
    elf_end(object->elf);
    cleanup_descriptor(&object->descriptor);
    file_view_replace(&object->files, NULL);
    object->probe_plan = NULL;
    object->callee_table = NULL;
    object->diversion_plan = NULL;
    object->frame_table = NULL;
    object->elf = NULL;
    object->descriptor = -1;
    object->is_closed = true;
}

/* Once a file is closed, another can get its inode, and images give many files the same time. */
bool object_reopen(struct object *object, int descriptor, const struct file_view *files)
{
    Elf *elf = elf_file_open(descriptor);
    AUTO_FREE char *build_id = elf_file_build_id(elf);
    struct stat now = {0};

    fstat(descriptor, &now);
    if (build_id && object->build_id ? strcmp(build_id, object->build_id) != 0
                                     : now.st_ctim.tv_sec != object->status.st_ctim.tv_sec ||
                                           now.st_ctim.tv_nsec != object->status.st_ctim.tv_nsec) {
        elf_end(elf);
        return false;
    }
    object->descriptor = descriptor;
    object->files = file_view_share(files);
    object->elf = elf;
    object->is_closed = false;
    return true;
}

void object_note_address(struct object *object, uint64_t address)
{
    if (address + 1)
        word_map_obtain(&object->addresses, address + 1);
}

address_list object_list_addresses(const struct object *object)
{
    address_list addresses = {0};

    WORD_MAP_FOR_EACH(key, &object->addresses)
        vector_push(&addresses, *key - 1);
    return addresses;
}

void object_destroy(struct object *object)
{
    if (!object)
        return;
    object_close(object);
    word_map_free(&object->addresses);
    vector_free(&object->loaded);
    vector_free(&object->code);
    free(object->build_id);
    free(object->path);
    free(object);
}

bool object_is_unchanged(const struct object *object)
{
    struct stat now;

    if (object->descriptor < 0 || fstat(object->descriptor, &now) != 0 ||
        now.st_size != object->status.st_size)
        return false;
    if (now.st_mtim.tv_sec == object->status.st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == object->status.st_mtim.tv_nsec)
        return true;

    /* `touch` changes the time and nothing else. */
    Elf *elf = elf_file_open(object->descriptor);
    AUTO_FREE char *build_id = elf_file_build_id(elf);
    elf_end(elf);
    return build_id && object->build_id && strcmp(build_id, object->build_id) == 0;
}

#include "object/core_file.h"

#include <errno.h>
#include <gelf.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/instruction_flow.h"
#include "base/file_view.h"
#include "base/text.h"
#include "object/elf_allowance.h"
#include "object/elf_size.h"

#define HOW_TO_WRITE "write one with `gcore PID` or `coredumpctl dump -o FILE`"

/* The messages of this file's functions follow the core's path. */

static bool fail_as_cut(struct error *error)
{
    return error_set(error, "is cut short, and its list of threads or mappings is lost; write it "
                            "again with `ulimit -c unlimited` and enough room on the disk");
}

static bool fail_as_damaged(struct error *error, const char *fault)
{
    return error_set(error, "is damaged: %s; copy or write the core again", fault);
}

static bool fail_to_open(const char *path, int cause, struct error *error)
{
    struct stat status;

    if (cause == EMEDIUMTYPE && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return error_set(error, "is a folder; name the core file in it");
    if (cause == EMEDIUMTYPE)
        return error_set(error, "is not a regular file; save the core to a file, and name that");
    return error_set_cause(error, cause, "cannot be opened: %s; %s", strerror(cause),
                           cause == EACCES ? "run as its owner or as root" : "check the path");
}

static const char *compression_of(const void *start)
{
    static const struct {
        const char *name;
        const char *magic;
    } formats[] = {{"zstd", "\x28\xb5\x2f\xfd"},
                   {"gzip", "\x1f\x8b"},
                   {"xz", "\xfd\x37\x7a\x58\x5a"},
                   {"lz4", "\x04\x22\x4d\x18"}};

    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (memcmp(start, formats[i].magic, strlen(formats[i].magic)) == 0)
            return formats[i].name;
    }
    return NULL;
}

static bool read_header(const struct core_file *core, Elf64_Ehdr *header, struct error *error)
{
    ssize_t length = pread(core->descriptor, header, sizeof(*header), 0);

    if (length < 0)
        return error_set_cause(error, errno, "cannot be read: %s; check its disk", strerror(errno));
    if (!length)
        return error_set(error, "is empty; write the core again with `ulimit -c unlimited` and "
                                "enough room on the disk");

    const char *compression = compression_of(header);
    if (compression)
        return error_set(error,
                         "is compressed with %s; unpack it first, with `%s -d` or "
                         "`coredumpctl dump -o FILE`",
                         compression, compression);
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return error_set(error, "is not an ELF file, so it is no core; " HOW_TO_WRITE);
    if (length < (ssize_t)sizeof(*header))
        return fail_as_cut(error);

    bool has_own_byte_order = header->e_ident[EI_DATA] == ELFDATA2LSB;
    if (has_own_byte_order && header->e_type != ET_CORE)
        return error_set(error, "is a program or a library, not a core; " HOW_TO_WRITE);
    if (header->e_ident[EI_CLASS] == ELFCLASS32)
        return error_set(error, "is of a 32-bit process; only cores of " ARCH_NAME " can be read");
    if (!has_own_byte_order || !instruction_flow_knows_machine(header->e_machine))
        return error_set(error,
                         "is from another architecture; only cores of " ARCH_NAME " can be read");
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_phentsize != sizeof(Elf64_Phdr))
        return fail_as_damaged(error, "its ELF header is invalid");
    return true;
}

static bool has_bytes(const struct core_file *core, uint64_t offset, uint64_t size)
{
    return offset <= core->size && size <= core->size - offset;
}

/*
 * A count that is too large for the ELF header lies at the end of the file. If that is lost, it
 * follows from the kernel's layout: the first segment's content comes right after the table.
 */
static uint64_t count_segments(const struct core_file *core, Elf *elf, const Elf64_Ehdr *header)
{
    Elf64_Phdr first;
    size_t count;

    if (header->e_phnum != PN_XNUM)
        return header->e_phnum;
    if (has_bytes(core, header->e_shoff, sizeof(Elf64_Shdr)) && elf_getphdrnum(elf, &count) == 0)
        return count;
    if (pread(core->descriptor, &first, sizeof(first), (off_t)header->e_phoff) != sizeof(first))
        return PN_XNUM;
    return (first.p_offset - header->e_phoff) / sizeof(first);
}

static uint64_t whole_pages(uint64_t bytes)
{
    return bytes - bytes % ARCH_MIN_PAGE_BYTES;
}

static bool add_segment(struct core_file *core, const Elf64_Phdr *header, struct error *error)
{
    uint64_t rest = core->size - MIN(core->size, header->p_offset);

    if ((header->p_vaddr | header->p_memsz) % ARCH_MIN_PAGE_BYTES ||
        header->p_memsz > UINT64_MAX - header->p_vaddr || header->p_filesz > header->p_memsz ||
        header->p_filesz > INT64_MAX || header->p_offset > INT64_MAX)
        return fail_as_damaged(error, "a segment has an impossible address or size");
    if (header->p_filesz > rest)
        core->lost_bytes = MAX(core->lost_bytes, header->p_offset + header->p_filesz - core->size);
    /* The kernel aligns each segment to a page. */
    core->is_from_debugger |= header->p_align <= 1;
    vector_push(&core->segments,
                (struct core_segment){.start = header->p_vaddr,
                                      .end = header->p_vaddr + header->p_memsz,
                                      .offset = header->p_offset,
                                      .written_bytes = whole_pages(header->p_filesz),
                                      .stored_bytes = whole_pages(MIN(header->p_filesz, rest)),
                                      .readable = header->p_flags & PF_R,
                                      .writable = header->p_flags & PF_W,
                                      .executable = header->p_flags & PF_X});
    return true;
}

/* Without all of its notes a core could lack a thread, whose blocks would then seem lost. */
static bool add_notes(struct core_file *core, Elf *elf, const Elf64_Phdr *header,
                      uint64_t *allowance, struct error *error)
{
    if (!has_bytes(core, header->p_offset, header->p_filesz))
        return fail_as_cut(error);
    if (header->p_filesz > *allowance)
        return fail_as_damaged(error, "its notes are too large");
    /* libelf's bookkeeping for each chunk is costly, so a small one counts as a large one. */
    *allowance -= MIN(*allowance, MAX(header->p_filesz, ELF_BASE_ALLOWANCE / 16));

    Elf_Data *data =
        elf_getdata_rawchunk(elf, (int64_t)header->p_offset, header->p_filesz, ELF_T_NHDR);
    return (data && core_notes_read(&core->notes, data)) ||
           fail_as_damaged(error, "its notes are invalid");
}

static int compare_segments(const void *left, const void *right)
{
    return ORDER(((const struct core_segment *)left)->start,
                 ((const struct core_segment *)right)->start);
}

/* If segments could share their bytes, a small file could take hours to read. */
static bool sort_segments(struct core_file *core, struct error *error)
{
    uint64_t unclaimed = core->size;
    uint64_t reached = 0;

    vector_sort(&core->segments, compare_segments);
    VECTOR_FOR_EACH(segment, &core->segments) {
        if (segment->start < reached || segment->stored_bytes > unclaimed)
            return fail_as_damaged(error, "its segments overlap");
        reached = segment->end;
        unclaimed -= segment->stored_bytes;
    }
    return true;
}

static bool read_segments(struct core_file *core, Elf *elf, const Elf64_Ehdr *header,
                          struct error *error)
{
    uint64_t allowance = MIN(elf_allowance(core->descriptor), CORE_MAX_NOTE_BYTES);
    uint64_t count = count_segments(core, elf, header);

    if (count > CORE_MAX_SEGMENTS)
        return error_set(
            error,
            "has more than %d segments, so it is probably damaged; copy or write the core again",
            CORE_MAX_SEGMENTS);
    if (!has_bytes(core, header->e_phoff, count * sizeof(Elf64_Phdr)))
        return fail_as_cut(error);

    Elf_Data *table =
        elf_getdata_rawchunk(elf, (int64_t)header->e_phoff, count * sizeof(Elf64_Phdr), ELF_T_PHDR);
    if (!table)
        return fail_as_damaged(error, "its list of segments is invalid");
    for (size_t i = 0; i < count; i++) {
        const Elf64_Phdr *segment = (const Elf64_Phdr *)table->d_buf + i;

        if (segment->p_type == PT_LOAD && segment->p_memsz && !add_segment(core, segment, error))
            return false;
        if (segment->p_type == PT_NOTE && segment->p_filesz &&
            !add_notes(core, elf, segment, &allowance, error))
            return false;
    }
    if (!core->notes.threads.count)
        return error_set(error, "has no notes on threads, so it is not the core of a process; %s",
                         HOW_TO_WRITE);
    return sort_segments(core, error);
}

static bool read_core(struct core_file *core, const char *path, struct error *error)
{
    Elf64_Ehdr header = {0};
    struct stat status;

    core->descriptor = file_open_own(path);
    if (core->descriptor < 0 || fstat(core->descriptor, &status) != 0)
        return fail_to_open(path, errno, error);
    core->size = (uint64_t)status.st_size;
    core->written_at = status.st_mtime;
    if (!read_header(core, &header, error))
        return false;

    Elf *elf = elf_version(EV_CURRENT) != EV_NONE &&
                       elf_size_headers_fit(core->descriptor, elf_allowance(core->descriptor))
                   ? elf_begin(core->descriptor, ELF_C_READ, NULL)
                   : NULL;
    bool is_read = elf_kind(elf) == ELF_K_ELF ? read_segments(core, elf, &header, error)
                                              : fail_as_damaged(error, "its ELF header is invalid");

    elf_end(elf);
    return is_read;
}

bool core_file_open(struct core_file *core, const char *path, struct error *error)
{
    AUTO_FREE char *name = text_printable(path);

    *core = (struct core_file){.descriptor = -1};
    return read_core(core, path, error) || error_prefix(error, "%s ", name);
}

void core_file_close(struct core_file *core)
{
    cleanup_descriptor(&core->descriptor);
    vector_free(&core->segments);
    core_notes_free(&core->notes);
}

#include "object/core_notes.h"

#include <gelf.h>
#include <sys/param.h>
#include <sys/procfs.h>

/* A note's content is aligned to only 4 bytes, so everything is copied out of it. */
struct note {
    const char *bytes;
    size_t size;
};

static uint64_t word_at(struct note note, size_t index)
{
    uint64_t word;

    memcpy(&word, note.bytes + index * sizeof(word), sizeof(word));
    return word;
}

static bool read_thread(struct core_notes *notes, struct note note)
{
    struct core_thread thread = {0};
    struct elf_prstatus status;

    _Static_assert(sizeof(status.pr_reg) == ARCH_STATUS_WORDS * sizeof(uint64_t), "the same set");
    if (note.size < sizeof(status))
        return false;
    memcpy(&status, note.bytes, sizeof(status));
    thread.tid = (uint32_t)status.pr_pid;
    memcpy(&thread.general, &status.pr_reg, sizeof(status.pr_reg));
    vector_push(&notes->threads, thread);
    return true;
}

/* They follow their thread's note. Where there are two sets, the larger one includes the other. */
static void read_vector_registers(struct core_notes *notes, struct note note)
{
    struct core_thread *thread = notes->threads.count ? vector_last(&notes->threads) : NULL;
    size_t count = MIN(note.size / sizeof(uint64_t), ARCH_MAX_VECTOR_WORDS);

    if (!thread || count <= thread->vector_words.count)
        return;
    thread->vector_words.count = 0;
    vector_append(&thread->vector_words, note.bytes, count);
}

static void read_thread_pointer(struct core_notes *notes, struct note note)
{
    if (notes->threads.count && note.size >= sizeof(uint64_t))
        vector_last(&notes->threads)->general.words[ARCH_STATUS_WORDS % ARCH_GENERAL_REGISTERS] =
            word_at(note, 0);
}

static bool read_process(struct core_notes *notes, struct note note)
{
    struct elf_prpsinfo process;

    if (note.size < sizeof(process))
        return false;
    memcpy(&process, note.bytes, sizeof(process));
    notes->pid = (uint32_t)process.pr_pid;
    notes->parent_pid = (uint32_t)process.pr_ppid;
    notes->uid = process.pr_uid;
    notes->gid = process.pr_gid;
    memcpy(notes->comm, process.pr_fname, sizeof(notes->comm) - 1);
    memcpy(notes->arguments, process.pr_psargs, sizeof(notes->arguments) - 1);
    return true;
}

static void read_auxiliary_vector(struct core_notes *notes, struct note note)
{
    for (size_t i = 0; i + 1 < note.size / sizeof(uint64_t); i += 2) {
        if (word_at(note, i) == AT_PHDR)
            notes->program_headers = word_at(note, i + 1);
        if (word_at(note, i) == AT_PAGESZ)
            notes->page_bytes = word_at(note, i + 1);
        if (word_at(note, i) == AT_BASE)
            notes->loader = word_at(note, i + 1);
        if (word_at(note, i) == AT_SYSINFO_EHDR)
            notes->vdso = word_at(note, i + 1);
        /* The kernel puts these random bytes on the stack of a new program. */
        if (word_at(note, i) == AT_RANDOM)
            notes->stack_address = word_at(note, i + 1);
    }
}

/* It has a count and the unit of offsets, then each start, end and offset, and then each path. */
static bool read_files(struct core_notes *notes, struct note note)
{
    size_t words = note.size / sizeof(uint64_t);

    if (words < 2 || word_at(note, 0) > (words - 2) / 3)
        return false;

    size_t count = word_at(note, 0);
    const char *path = note.bytes + (2 + 3 * count) * sizeof(uint64_t);
    for (size_t i = 0; i < count; i++) {
        struct core_mapped_file file = {.start = word_at(note, 2 + 3 * i),
                                        .end = word_at(note, 3 + 3 * i)};
        const char *end = memchr(path, '\0', (size_t)(note.bytes + note.size - path));

        if (!end || file.start >= file.end || (file.start | file.end) % ARCH_MIN_PAGE_BYTES ||
            (notes->files.count && file.start < vector_last(&notes->files)->end) ||
            __builtin_mul_overflow(word_at(note, 4 + 3 * i), word_at(note, 1), &file.file_offset))
            return false;
        file.path = interner_add(&notes->paths, path, (size_t)(end + 1 - path));
        vector_push(&notes->files, file);
        path = end + 1;
    }
    return true;
}

static bool read_note(struct core_notes *notes, unsigned type, struct note note)
{
    if (type == NT_PRSTATUS)
        return read_thread(notes, note);
    if (type == NT_PRPSINFO)
        return read_process(notes, note);
    if (type == NT_FILE)
        return read_files(notes, note);
    if (type == NT_AUXV)
        read_auxiliary_vector(notes, note);
    if (type && type == ARCH_THREAD_POINTER_SET)
        read_thread_pointer(notes, note);
    if (type == NT_FPREGSET || type == ARCH_VECTOR_SET)
        read_vector_registers(notes, note);
    return true;
}

static bool has_name(const GElf_Nhdr *header, const char *name, const char *wanted)
{
    return header->n_namesz == strlen(wanted) + 1 && memcmp(name, wanted, header->n_namesz) == 0;
}

bool core_notes_read(struct core_notes *notes, void *segment)
{
    Elf_Data *data = segment;
    const char *bytes = data->d_buf;
    GElf_Nhdr header;
    size_t name;
    size_t content;

    for (size_t at = 0; at + sizeof(header) <= data->d_size;) {
        at = gelf_getnote(data, at, &header, &name, &content);
        if (!at)
            return false;
        if ((has_name(&header, bytes + name, "CORE") || has_name(&header, bytes + name, "LINUX")) &&
            !read_note(notes, header.n_type, (struct note){bytes + content, header.n_descsz}))
            return false;
    }
    return true;
}

uint64_t core_notes_page_bytes(const struct core_notes *notes)
{
    uint64_t bytes = notes->page_bytes;

    return bytes >= ARCH_MIN_PAGE_BYTES && ARCH_MAX_PAGE_BYTES % bytes == 0 ? bytes
                                                                            : ARCH_MIN_PAGE_BYTES;
}

void core_notes_free(struct core_notes *notes)
{
    VECTOR_FOR_EACH(thread, &notes->threads)
        vector_free(&thread->vector_words);
    vector_free(&notes->threads);
    vector_free(&notes->files);
    interner_free(&notes->paths);
}

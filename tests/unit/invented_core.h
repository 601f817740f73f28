/* Writes the core of an invented process, in which a small invented library is mapped. */
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <sys/procfs.h>
#include <unistd.h>

#include "arch/threads.h"
#include "unit.h"

#define PAGE ((uint64_t)ARCH_MIN_PAGE_BYTES)
#define LIBRARY UINT64_C(0x10000000) /* a page each of header, code, constants and data */
#define HEAP UINT64_C(0x20000000)    /* a page of data, one of zeros, a hole, and a last page */
#define HEAP_BYTES (64 * PAGE)
#define SHARED UINT64_C(0x30000000)
#define GUARD UINT64_C(0x40000000) /* a page of memory follows it */
#define VDSO UINT64_C(0x50000000)
#define STACK UINT64_C(0x60000000)
#define RANDOM_BYTES (STACK + 2048)
#define EXTRA UINT64_C(0x70000000)

enum {
    PID = 700
};

struct core_recipe {
    bool is_from_debugger;
    bool lacks_threads;
    bool lacks_heap;
    bool lacks_first_page;
    bool lacks_build_id;
    bool has_unchanged_data;
    size_t more_zero_pages; /* in the heap, before its hole */
    size_t extra_segments;
};

struct core_draft {
    struct core_recipe recipe;
    int file;
    VECTOR(Elf64_Phdr) segments;
    VECTOR(char) notes;
    uint64_t size;
};

struct library_header {
    Elf64_Ehdr header;
    Elf64_Phdr segments[4];
    Elf64_Nhdr note;
    char name[4];
    uint64_t build_id;
};

static inline void put(int file, uint64_t offset, const void *bytes, size_t size)
{
    assert_int_equal(pwrite(file, bytes, size, (off_t)offset), size);
}

/* It is for the processor that the test runs on. */
static inline Elf64_Ehdr elf_header(Elf64_Half type, size_t segments)
{
    AUTO_CLOSE int program = open("/proc/self/exe", O_RDONLY);
    Elf64_Ehdr header;

    assert_int_equal(read(program, &header, sizeof(header)), sizeof(header));
    header.e_type = type;
    header.e_phoff = sizeof(header);
    header.e_phnum = segments < PN_XNUM ? segments : PN_XNUM;
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    return header;
}

/* A build id of 0 stands for none. */
static inline struct library_header library_header(uint64_t build_id)
{
    const uint64_t note = offsetof(struct library_header, note);

    return (struct library_header){
        elf_header(ET_DYN, 4),
        {{PT_LOAD, PF_R, 0, 0, 0, PAGE, PAGE, PAGE},
         {PT_LOAD, PF_R | PF_X, PAGE, PAGE, 0, PAGE, PAGE, PAGE},
         {PT_LOAD, PF_R, 2 * PAGE, 2 * PAGE, 0, 2 * PAGE, 2 * PAGE, PAGE},
         {PT_NOTE, PF_R, note, note, 0, 24, 24, 4}},
        {4, sizeof(build_id), build_id ? NT_GNU_BUILD_ID : 0},
        "GNU",
        build_id};
}

static inline void write_library(const char *path, uint64_t build_id)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    struct library_header header = library_header(build_id);

    put(file, 0, &header, sizeof(header));
    put(file, 2 * PAGE, "constant", 8);
    put(file, 3 * PAGE, "original", 8);
    assert_int_equal(ftruncate(file, 4 * PAGE), 0);
}

static inline void add_note(struct core_draft *draft, unsigned type, const void *bytes, size_t size)
{
    Elf64_Nhdr header = {5, size, type};

    vector_append(&draft->notes, &header, sizeof(header));
    vector_append(&draft->notes, "CORE\0\0\0", 8);
    vector_append(&draft->notes, bytes, size);
    vector_append(&draft->notes, "\0\0\0", -size % 4);
}

/* All of a thread's registers have the same value, which shows a system call unless negative. */
static inline void add_thread(struct core_draft *draft, int tid, int byte)
{
    struct elf_prstatus status = {.pr_pid = tid};
    uint64_t vector[2] = {HEAP, HEAP + 16};

    memset(&status.pr_reg, byte, sizeof(status.pr_reg));
    add_note(draft, NT_PRSTATUS, &status, sizeof(status));
    add_note(draft, ARCH_VECTOR_SET, vector, sizeof(vector));
}

static inline void add_notes(struct core_draft *draft, const char *library)
{
    struct elf_prpsinfo process = {
        .pr_pid = PID, .pr_ppid = 7, .pr_uid = 12, .pr_fname = "demo", .pr_psargs = "demo a b "};
    uint64_t auxiliary[] = {AT_PHDR,   LIBRARY + 64, AT_SYSINFO_EHDR, VDSO,
                            AT_RANDOM, RANDOM_BYTES, AT_NULL,         0};
    const char zero[] = "/dev/zero (deleted)";
    VECTOR(char) files = {0};

    if (!draft->recipe.lacks_threads) {
        add_thread(draft, PID + 1, 0xff);
        add_thread(draft, PID, 1);
    }
    add_note(draft, NT_PRPSINFO, &process, sizeof(process));
    add_note(draft, NT_AUXV, auxiliary, sizeof(auxiliary));
    vector_append(&files, ((uint64_t[]){5, PAGE}), 16);
    for (uint64_t i = 0; i < 4; i++)
        vector_append(&files, ((uint64_t[]){LIBRARY + i * PAGE, LIBRARY + (i + 1) * PAGE, i}), 24);
    vector_append(&files, ((uint64_t[]){SHARED, SHARED + PAGE, 0}), 24);
    for (int i = 0; i < 4; i++)
        vector_append(&files, library, strlen(library) + 1);
    vector_append(&files, zero, sizeof(zero));
    add_note(draft, NT_FILE, files.items, files.count);
    vector_free(&files);
}

/* Returns its offset. Without content it is left out, and then a debugger does not even list it. */
static inline uint64_t add_segment(struct core_draft *draft, uint64_t start, uint64_t size,
                                   unsigned flags, const void *content, size_t content_size)
{
    uint64_t offset = draft->size;

    if (content || !draft->recipe.is_from_debugger)
        vector_push(&draft->segments,
                    (Elf64_Phdr){PT_LOAD, flags, offset, start, 0, content ? size : 0, size,
                                 draft->recipe.is_from_debugger ? 1 : PAGE});
    if (content) {
        put(draft->file, offset, content, content_size);
        draft->size += size;
    }
    return offset;
}

static inline void add_memory(struct core_draft *draft)
{
    static const char zeros[ARCH_MIN_PAGE_BYTES];
    const uint64_t text = RANDOM_BYTES + 16;
    const uint64_t table[] = {2, text, text + 5, 0, 0, AT_RANDOM, RANDOM_BYTES, AT_NULL, 0};
    struct library_header header = library_header(!draft->recipe.lacks_build_id);

    add_segment(draft, LIBRARY, PAGE, PF_R, draft->recipe.lacks_first_page ? NULL : &header,
                sizeof(header));
    add_segment(draft, LIBRARY + PAGE, PAGE, PF_R | PF_X, NULL, 0);
    add_segment(draft, LIBRARY + 2 * PAGE, PAGE, PF_R, NULL, 0);
    add_segment(draft, LIBRARY + 3 * PAGE, PAGE, PF_R | PF_W,
                draft->recipe.has_unchanged_data ? "original" : "modified", 8);

    uint64_t heap = add_segment(draft, HEAP, HEAP_BYTES, PF_R | PF_W,
                                draft->recipe.lacks_heap ? NULL : "the heap", 8);
    if (!draft->recipe.lacks_heap) {
        for (size_t i = 0; i <= draft->recipe.more_zero_pages; i++)
            put(draft->file, heap + (1 + i) * PAGE, zeros, PAGE);
        put(draft->file, heap + HEAP_BYTES - 8, "its end.", 8);
    }
    add_segment(draft, SHARED, PAGE, PF_R | PF_W, "together", 8);
    add_segment(draft, GUARD, PAGE, 0, NULL, 0);
    add_segment(draft, GUARD + PAGE, PAGE, PF_R | PF_W, "a thread", 8);
    add_segment(draft, VDSO, PAGE, PF_R | PF_X, &header, sizeof(header));

    uint64_t stack = add_segment(draft, STACK, PAGE, PF_R | PF_W, table, sizeof(table));
    put(draft->file, stack + text - STACK, "demo\0a b", 9);
    for (size_t i = 0; i < draft->recipe.extra_segments; i++)
        add_segment(draft, EXTRA + i * PAGE, PAGE, PF_R, NULL, 0);
}

/* Returns how many bytes the headers and the notes take, at the start of the file. */
static inline size_t write_core(const char *path, const char *library, struct core_recipe recipe)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    uint64_t notes = sizeof(Elf64_Ehdr) + (11 + recipe.extra_segments) * sizeof(Elf64_Phdr);
    struct core_draft draft = {.recipe = recipe, .file = file};

    add_notes(&draft, library);
    put(file, notes, draft.notes.items, draft.notes.count);
    vector_push(&draft.segments, (Elf64_Phdr){PT_NOTE, 0, notes, 0, 0, draft.notes.count, 0, 4});

    size_t described = notes + draft.notes.count;
    draft.size = (described / PAGE + 1) * PAGE + (recipe.is_from_debugger ? 120 : 0);
    add_memory(&draft);
    assert_int_equal(ftruncate(file, (off_t)draft.size), 0);

    Elf64_Ehdr header = elf_header(ET_CORE, draft.segments.count);
    if (header.e_phnum == PN_XNUM) {
        header.e_shoff = draft.size;
        header.e_shnum = 1;
        put(file, draft.size, &(Elf64_Shdr){.sh_size = 1, .sh_info = draft.segments.count},
            sizeof(Elf64_Shdr));
    }
    put(file, 0, &header, sizeof(header));
    put(file, sizeof(header), draft.segments.items, draft.segments.count * sizeof(Elf64_Phdr));
    vector_free(&draft.segments);
    vector_free(&draft.notes);
    return described;
}

#include "source/gate/spliced_file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "arch/diversion.h"
#include "arch/pages.h"
#include "base/embedded.h"
#include "base/shortage.h"
#include "base/text.h"
#include "wire/recorder.h"
#include "wire/spliced.h"

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 8U
#endif

/* The Makefile builds it from src/gate. */
EMBED_FILE(spliced_gate, "spliced-gate");

static char gate_path[64];
static char buffer_path[64];

static size_t gate_bytes(void)
{
    return (uintptr_t)spliced_gate_end - (uintptr_t)spliced_gate;
}

static void make_paths(void)
{
    uint32_t hash = (uint32_t)XXH3_64bits(spliced_gate, gate_bytes());

    snprintf(gate_path, sizeof(gate_path), SPLICED_PATH_PREFIX SPLICED_GATE_FILE "%08x", hash);
    snprintf(buffer_path, sizeof(buffer_path), SPLICED_PATH_PREFIX SPLICED_BUFFER_FILE "%08x",
             hash);
}

/* `path` is one of the two. */
static const char *made(const char *path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_paths);
    return path;
}

bool spliced_file_is_buffer(const struct proc_mapping *mapping)
{
    return mapping->shared && mapping->writable && !mapping->file_offset &&
           strcmp(mapping->path, made(buffer_path)) == 0;
}

bool spliced_file_is_gate(const struct proc_mapping *mapping)
{
    return !mapping->shared &&
           text_starts_with(mapping->path, SPLICED_PATH_PREFIX SPLICED_GATE_FILE);
}

bool spliced_file_is_stubs(const struct proc_mapping *mapping)
{
    return !mapping->shared && mapping->executable &&
           mapping->end - mapping->start == arch_page_bytes() &&
           strcmp(mapping->path, SPLICED_PATH_PREFIX SPLICED_STUBS_FILE) == 0;
}

static bool is_own_gate(const struct proc_mapping *mapping)
{
    return spliced_file_is_gate(mapping) && strcmp(mapping->path, made(gate_path)) == 0;
}

const struct proc_mapping *spliced_file_find(int memory, const struct proc_maps *maps)
{
    VECTOR_FOR_EACH(code, &maps->mappings) {
        if (!code->executable || code->file_offset || !is_own_gate(code) ||
            pread(memory, &(char){0}, 1, (off_t)code->start) != 1)
            continue;

        const struct proc_mapping *state = proc_maps_find(maps, code->start + SPLICED_STATE_OFFSET);
        const struct proc_mapping *end = proc_maps_find(maps, code->start + SPLICED_END_OFFSET - 1);

        if (state && state->writable && state->inode == code->inode && end && end->writable)
            return code;
    }
    return NULL;
}

static int copy = -1;

static void make_copy(void)
{
    copy = shortage_check(memfd_create(SPLICED_GATE_FILE, MFD_CLOEXEC));
    if (write(copy, spliced_gate, gate_bytes()) != (ssize_t)gate_bytes()) {
        cleanup_descriptor(&copy);
        copy = -1;
    }
}

int spliced_file_open_copy(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_copy);
    return shortage_check(fcntl(copy, F_DUPFD_CLOEXEC, 0));
}

uint64_t spliced_file_entry(void)
{
    Elf64_Ehdr header;

    memcpy(&header, spliced_gate, sizeof(header));
    return header.e_entry;
}

uint64_t spliced_file_hook(unsigned hook)
{
    uint32_t offset;

    memcpy(&offset, spliced_gate + SPLICED_HOOKS_OFFSET + hook * sizeof(offset), sizeof(offset));
    return offset;
}

/*
 * A system may forbid memory files that could be run as programs. Mapping one as code is another
 * matter, so the file is sealed against the first, where the kernel knows of that seal.
 */
static void order_opening(struct errand *errand, const char *name)
{
    AUTO_CLOSE int sealed = memfd_create("trial", MFD_CLOEXEC | MFD_NOEXEC_SEAL);
    uint64_t flags = MFD_CLOEXEC | MFD_ALLOW_SEALING | (sealed >= 0 ? MFD_NOEXEC_SEAL : 0);

    vector_push(&errand->calls, (struct errand_call){"memfd_create",
                                                     SYS_memfd_create,
                                                     {{.kind = ERRAND_TEXT}, {.value = flags}},
                                                     name,
                                                     .opens_file = true});
}

static void order_mapping(struct errand *errand, struct errand_argument address, uint64_t size,
                          uint64_t protection, uint64_t flags, uint64_t offset)
{
    struct errand_argument file = {UINT64_MAX, flags & MAP_ANONYMOUS ? ERRAND_NUMBER : ERRAND_FILE};

    flags |= flags & MAP_SHARED ? 0 : MAP_PRIVATE;
    vector_push(&errand->calls, (struct errand_call){"mmap", SYS_mmap,
                                                     .arguments = {address,
                                                                   {.value = size},
                                                                   {.value = protection},
                                                                   {.value = flags},
                                                                   file,
                                                                   {.value = offset}}});
}

static void order_closing(struct errand *errand)
{
    vector_push(&errand->calls,
                (struct errand_call){"close", SYS_close, .arguments = {{.kind = ERRAND_FILE}}});
}

static struct errand_argument in_room(uint64_t offset)
{
    return (struct errand_argument){offset, ERRAND_IN_ROOM};
}

void spliced_file_order_gate(struct errand *errand)
{
    errand->room_bytes = SPLICED_END_OFFSET;
    order_opening(errand, made(gate_path) + strlen(SPLICED_PATH_PREFIX));
    order_mapping(errand, in_room(0), SPLICED_STATE_OFFSET, PROT_READ | PROT_EXEC, MAP_FIXED, 0);
    order_mapping(errand, in_room(SPLICED_STATE_OFFSET),
                  SPLICED_TABLES_OFFSET - SPLICED_STATE_OFFSET, PROT_READ | PROT_WRITE, MAP_FIXED,
                  SPLICED_STATE_OFFSET);
    order_closing(errand);
    order_mapping(errand, in_room(SPLICED_TABLES_OFFSET),
                  SPLICED_END_OFFSET - SPLICED_TABLES_OFFSET, PROT_READ | PROT_WRITE,
                  MAP_FIXED | MAP_ANONYMOUS, 0);
}

/* Each is a private copy of the file's one page. */
void spliced_file_order_pages(struct errand *errand, const span_list *pages)
{
    if (!pages->count)
        return;
    order_opening(errand, SPLICED_STUBS_FILE);
    VECTOR_FOR_EACH(page, pages)
        order_mapping(errand, (struct errand_argument){.value = page->start}, arch_page_bytes(),
                      PROT_READ | PROT_EXEC, MAP_FIXED_NOREPLACE, 0);
    order_closing(errand);
}

static void order_advice(struct errand *errand, struct errand_argument address, uint64_t size,
                         uint64_t advice)
{
    vector_push(&errand->calls,
                (struct errand_call){"madvise", SYS_madvise,
                                     .arguments = {address, {.value = size}, {.value = advice}}});
}

void spliced_file_order_small_pages(struct errand *errand)
{
    order_advice(errand, in_room(SPLICED_TABLES_OFFSET), SPLICED_END_OFFSET - SPLICED_TABLES_OFFSET,
                 MADV_NOHUGEPAGE);
}

/* The process gives the file its size, so that a thread that is still in the old one cannot fault.
 */
void spliced_file_order_buffer(struct errand *errand, uint64_t gate, const struct proc_mapping *old,
                               uint64_t bytes)
{
    const uint64_t writable = PROT_READ | PROT_WRITE;

    if (!old) {
        errand->room_bytes = RECORDER_BUFFER_OFFSET + bytes;
        order_mapping(errand, in_room(0), RECORDER_BUFFER_OFFSET, writable,
                      MAP_FIXED | MAP_ANONYMOUS | MAP_NORESERVE, 0);
        order_advice(errand, in_room(0), RECORDER_BUFFER_OFFSET, MADV_NOHUGEPAGE);
    }
    order_advice(errand, (struct errand_argument){.value = gate + SPLICED_EPOCH_OFFSET},
                 arch_page_bytes(), MADV_WIPEONFORK);
    order_opening(errand, made(buffer_path) + strlen(SPLICED_PATH_PREFIX));
    vector_push(&errand->calls,
                (struct errand_call){"ftruncate", SYS_ftruncate,
                                     .arguments = {{.kind = ERRAND_FILE}, {.value = bytes}}});
    order_mapping(errand,
                  old ? (struct errand_argument){.value = old->start}
                      : in_room(RECORDER_BUFFER_OFFSET),
                  bytes, writable, MAP_FIXED | MAP_SHARED, 0);
    order_closing(errand);
}

/* Only a memory file has seals, so a target cannot have another file written by its name. */
int spliced_file_open(uint32_t tid, const struct proc_mapping *mapping, const errand_files *files)
{
    AUTO_FREE char *link = proc_link_to_mapping(tid, mapping);
    AUTO_CLOSE int opened = file_open_own(link);
    int reader = opened;
    struct stat status;

    VECTOR_FOR_EACH(file, files) {
        if (fstat(*file, &status) == 0 && status.st_ino == mapping->inode)
            reader = *file;
    }

    AUTO_FREE char *again = string_format("/proc/self/fd/%d", reader);
    return reader < 0 || fcntl(reader, F_GET_SEALS) < 0
               ? -1
               : shortage_check(open(again, O_RDWR | O_CLOEXEC));
}

static bool fill(int file, const void *content, size_t size, struct error *error)
{
    const int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;

    /* Where `ulimit -f` is too low, ftruncate gives that cause. A write would only be short. */
    return file < 0 || (fcntl(file, F_GET_SEALS) & seals) == seals ||
           (ftruncate(file, (off_t)size) == 0 && pwrite(file, content, size, 0) == (ssize_t)size &&
            fcntl(file, F_ADD_SEALS, seals) == 0) ||
           error_set(error, "the gate's memory file cannot be filled (%s)", strerror(errno));
}

bool spliced_file_fill(uint32_t tid, const struct proc_maps *maps, const errand_files *files,
                       struct error *error)
{
    AUTO_FREE uint8_t *blank = memory_resize(NULL, arch_page_bytes(), 1);
    uint64_t filled_inode = 0;

    memset(blank, diversion_blank, arch_page_bytes());
    VECTOR_FOR_EACH(mapping, &maps->mappings) {
        bool is_stubs = spliced_file_is_stubs(mapping);

        if ((!is_stubs && !is_own_gate(mapping)) || mapping->inode == filled_inode)
            continue;

        AUTO_CLOSE int file = spliced_file_open(tid, mapping, files);
        if (!fill(file, is_stubs ? (const void *)blank : spliced_gate,
                  is_stubs ? arch_page_bytes() : gate_bytes(), error))
            return false;
        filled_inode = mapping->inode;
    }
    return true;
}

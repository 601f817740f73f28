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
#include "base/shortage.h"
#include "base/text.h"
#include "wire/spliced.h"

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 8U
#endif

/* The Makefile builds it from src/gate. */
__asm__(".section .rodata\n"
        ".balign 8\n"
        "spliced_gate:\n"
        ".incbin \"spliced-gate\"\n"
        "spliced_gate_end:\n"
        ".previous");
extern const char spliced_gate[];
extern const char spliced_gate_end[];

static char gate_path[64];

static size_t gate_bytes(void)
{
    return (uintptr_t)spliced_gate_end - (uintptr_t)spliced_gate;
}

static void make_gate_path(void)
{
    snprintf(gate_path, sizeof(gate_path), SPLICED_PATH_PREFIX SPLICED_GATE_FILE "%08x",
             (uint32_t)XXH3_64bits(spliced_gate, gate_bytes()));
}

static const char *own_gate_path(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_gate_path);
    return gate_path;
}

bool spliced_file_is_gate(const struct proc_mapping *mapping)
{
    return !mapping->shared &&
           text_starts_with(mapping->path, SPLICED_PATH_PREFIX SPLICED_GATE_FILE);
}

bool spliced_file_is_stubs(const struct proc_mapping *mapping)
{
    return !mapping->shared && mapping->executable &&
           mapping->end - mapping->start == ARCH_PAGE_BYTES &&
           strcmp(mapping->path, SPLICED_PATH_PREFIX SPLICED_STUBS_FILE) == 0;
}

static bool is_own_gate(const struct proc_mapping *mapping)
{
    return spliced_file_is_gate(mapping) && strcmp(mapping->path, own_gate_path()) == 0;
}

const struct proc_mapping *spliced_file_find(const struct proc_maps *maps)
{
    VECTOR_FOR_EACH(code, &maps->mappings) {
        if (!code->executable || code->file_offset || !is_own_gate(code))
            continue;

        const struct proc_mapping *state = proc_maps_find(maps, code->start + SPLICED_STATE_OFFSET);
        const struct proc_mapping *end = proc_maps_find(maps, code->start + SPLICED_END_OFFSET - 1);

        if (state && state->writable && state->inode == code->inode && end && end->writable)
            return code;
    }
    return NULL;
}

uint64_t spliced_file_entry(void)
{
    Elf64_Ehdr header;

    memcpy(&header, spliced_gate, sizeof(header));
    return header.e_entry;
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

    vector_push(&errand->calls, (struct errand_call){"mmap", SYS_mmap,
                                                     .arguments = {address,
                                                                   {.value = size},
                                                                   {.value = protection},
                                                                   {.value = flags | MAP_PRIVATE},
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
    order_opening(errand, own_gate_path() + strlen(SPLICED_PATH_PREFIX));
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
        order_mapping(errand, (struct errand_argument){.value = page->start}, ARCH_PAGE_BYTES,
                      PROT_READ | PROT_EXEC, MAP_FIXED_NOREPLACE, 0);
    order_closing(errand);
}

/* Only a memory file has seals, so a target cannot have another file written by its name. */
static bool fill(uint32_t tid, const struct proc_mapping *mapping, const void *content, size_t size,
                 struct error *error)
{
    const int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;
    AUTO_FREE char *link = proc_link_to_mapping(tid, mapping);
    AUTO_CLOSE int reader = file_open_own(link);
    int present = reader < 0 ? -1 : fcntl(reader, F_GET_SEALS);

    if (present >= 0 && (present & seals) == seals)
        return true;

    AUTO_FREE char *again = string_format("/proc/self/fd/%d", reader);
    AUTO_CLOSE int writer = present < 0 ? -1 : shortage_check(open(again, O_WRONLY | O_CLOEXEC));
    if (writer >= 0 && pwrite(writer, content, size, 0) == (ssize_t)size &&
        fcntl(writer, F_ADD_SEALS, seals) == 0)
        return true;
    return error_set(error, "the gate's memory file cannot be filled (%s)", strerror(errno));
}

bool spliced_file_fill(uint32_t tid, const struct proc_maps *maps, struct error *error)
{
    const struct proc_mapping *gate = spliced_file_find(maps);
    uint8_t blank[ARCH_PAGE_BYTES];
    uint64_t filled_inode = 0;

    memset(blank, DIVERSION_BLANK, sizeof(blank));
    VECTOR_FOR_EACH(mapping, &maps->mappings) {
        if (!spliced_file_is_stubs(mapping) || mapping->inode == filled_inode)
            continue;
        if (!fill(tid, mapping, blank, sizeof(blank), error))
            return false;
        filled_inode = mapping->inode;
    }
    return !gate || fill(tid, gate, spliced_gate, gate_bytes(), error);
}

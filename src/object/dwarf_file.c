/* With this, libc's headers would define inline functions named open and realpath too. */
#undef _FORTIFY_SOURCE

#include "object/dwarf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/budget.h"
#include "object/elf_allowance.h"
#include "object/elf_content.h"
#include "object/elf_file.h"
#include "object/elf_image.h"
#include "object/elf_size.h"

enum {
    MAX_SECTION_NAME = 64 /* longer than any that libdw knows */
};

static __thread struct {
    struct debug_access *access; /* NULL outside libdw */
    const char *original_path;   /* while libdw opens a copy of that file */
    dwarf_supplier *supply;
    void *context;
} entered;

void dwarf_file_enter(struct debug_access *access)
{
    entered.access = access;
}

void dwarf_file_leave(void)
{
    entered.access = NULL;
}

/* NULL for a section that libdw has no use for. */
static const char *dwarf_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;

    if (elf_getshdrstrndx(elf, &names) != 0 || !gelf_getshdr(section, header) ||
        header->sh_type == SHT_NOBITS || header->sh_flags & SHF_GROUP)
        return NULL;

    const char *name = elf_strptr(elf, names, header->sh_name);
    return name && strnlen(name, MAX_SECTION_NAME) < MAX_SECTION_NAME && elf_size_is_dwarf(name)
               ? name
               : NULL;
}

static bool is_string_section(const char *name)
{
    return strstr(name, "debug_line_str") ||
           (strstr(name, "debug_str") && !strstr(name, "debug_str_offsets"));
}

/*
 * libdw 0.188 hands out strings that run past their section. By now it has inflated every section
 * that it will use.
 */
static bool strings_are_terminated(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = dwarf_section_name(elf, section, &header);
        bool is_used = name && is_string_section(name) && !(header.sh_flags & SHF_COMPRESSED);
        const Elf_Data *data = is_used ? elf_rawdata(section, NULL) : NULL;

        if (data && data->d_buf && data->d_size && ((const char *)data->d_buf)[data->d_size - 1])
            return false;
    }
    return true;
}

static Dwarf *keep_if_safe(Dwarf *dwarf)
{
    if (!dwarf || strings_are_terminated(dwarf_getelf(dwarf)))
        return dwarf;
    dwarf_end(dwarf);
    return NULL;
}

/* libdw would leave out a section that libelf cannot inflate, and say nothing. */
static bool inflate_in_place(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;

        if (dwarf_section_name(elf, section, &header) && header.sh_flags & SHF_COMPRESSED &&
            elf_compress(section, 0, 0) < 0)
            return false;
    }
    return true;
}

/* dwz makes such a supplementary file where no entries are worth sharing. */
static bool has_only_strings(Elf *elf)
{
    return elf_file_section(elf, ".debug_str") && !elf_file_section(elf, ".debug_info") &&
           !elf_file_section(elf, ".debug_line");
}

/* A file in memory with the inflated DWARF alone, or -1. The caller has checked its size. */
static int copy_dwarf(struct debug_access *access, const char *path, Elf *elf)
{
    struct elf_image image = elf_image_start();
    bool is_whole = true;

    for (Elf_Scn *section = NULL; is_whole && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = dwarf_section_name(elf, section, &header);
        struct elf_content content;

        if (!name)
            continue;
        is_whole = elf_content_read(elf, section, ELF_MAX_BYTES, &content);
        elf_image_add(&image, name, content.bytes, content.size);
        elf_content_free(&content);
    }
    /* libdw takes a file without entries, lines or frames for one without DWARF. */
    if (has_only_strings(elf))
        elf_image_add(&image, ".debug_line", "", 1);

    int copy = elf_image_finish(&image, elf);
    if (is_whole && copy >= 0)
        return copy;
    debug_access_refuse(access, path, is_whole ? ENOBUFS : EBADMSG);
    cleanup_descriptor(&copy);
    return -1;
}

/* The budget goes by resident memory, which a page of a copy joins only once it is read. */
static void make_resident(Elf *elf)
{
    size_t page = (size_t)getpagesize();
    size_t size = 0;
    const volatile char *bytes = elf_rawfile(elf, &size);

    for (size_t at = 0; bytes && at < size; at += page)
        (void)bytes[at];
}

/* libdw maps the copy, and unmaps it in dwarf_end. */
static Dwarf *begin_copy(struct debug_access *access, const char *path, Elf *elf)
{
    AUTO_CLOSE int copy = copy_dwarf(access, path, elf);

    entered.original_path = path;

    Dwarf *dwarf = copy >= 0 ? dwarf_begin(copy, DWARF_C_READ) : NULL;
    entered.original_path = NULL;
    if (dwarf) {
        make_resident(dwarf_getelf(dwarf));
        elf_cntl(dwarf_getelf(dwarf), ELF_C_FDDONE);
    }
    return dwarf;
}

Dwarf *dwarf_file_open(struct debug_access *access, Elf *elf, int descriptor)
{
    uint64_t allowance = elf_allowance(descriptor);
    uint64_t size = elf ? elf_size_of_dwarf(elf, allowance) : 0;

    if (!size)
        return NULL;

    AUTO_FREE char *place = file_view_path_of(access->files, descriptor);
    const char *path = place ?: "its DWARF";

    /* libdw's tables of lines and units come on top. */
    if (size > allowance || !budget_can_afford(size + size / 2)) {
        debug_access_refuse(access, path, size > allowance ? EFBIG : ENOMEM);
        return NULL;
    }
    dwarf_file_enter(access);

    bool needs_no_copy = !has_only_strings(elf) && inflate_in_place(elf);
    Dwarf *dwarf = keep_if_safe(needs_no_copy ? dwarf_begin_elf(elf, DWARF_C_READ, NULL)
                                              : begin_copy(access, path, elf));
    dwarf_file_leave();
    if (!dwarf && (elf_file_section(elf, ".debug_info") || has_only_strings(elf)))
        debug_access_refuse(access, path, EBADMSG);
    return dwarf;
}

bool dwarf_file_find_split(Dwarf_Die *skeleton, Dwarf_Die *split, dwarf_supplier *supply,
                           void *context)
{
    entered.supply = supply;
    entered.context = context;

    bool found =
        dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, split, NULL, NULL, NULL) == 0 && split->addr;
    entered.supply = NULL;
    entered.context = NULL;
    return found;
}

int dwarf_file_copy(struct debug_access *access, const char *path)
{
    AUTO_CLOSE int original = debug_access_open(access, path);

    if (original < 0)
        return -1;

    uint64_t allowance = elf_allowance(original);
    Elf *elf = elf_file_open_within(original, allowance);
    bool fits =
        elf && debug_access_charge(access, path, elf_size_of_dwarf(elf, allowance), allowance);
    int copy = fits ? copy_dwarf(access, path, elf) : -1;
    elf_end(elf);

    Dwarf *dwarf = copy >= 0 ? keep_if_safe(dwarf_begin(copy, DWARF_C_READ)) : NULL;
    if (dwarf) {
        dwarf_end(dwarf);
        return copy;
    }
    debug_access_refuse(access, path, EBADMSG);
    cleanup_descriptor(&copy);
    return -1;
}

/* Every library finds a symbol of the executable before libc's, provided that it is exported. */
#define IN_PLACE_OF(symbol) __asm__(symbol) __attribute__((used, visibility("default")))

int guarded_open(const char *path, int flags, ...) IN_PLACE_OF("open");
int guarded_open64(const char *path, int flags, ...) IN_PLACE_OF("open64")
    __attribute__((alias("open")));
char *guarded_realpath(const char *path, char *buffer) IN_PLACE_OF("realpath");

int guarded_open(const char *path, int flags, ...)
{
    if (entered.access) {
        int copy = entered.supply ? entered.supply(entered.context, path) : -1;

        /* libdw would try again without end if errno were left at EINTR. */
        errno = ENOENT;
        return copy;
    }

    va_list arguments;
    va_start(arguments, flags);
    mode_t mode =
        flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return openat(AT_FDCWD, path, flags, mode);
}

/*
 * libdw resolves /proc/self/fd/N to learn the folder that relative names start at. libc would look
 * that folder up on memtrace's side, where a container's is missing and a chroot's has another
 * name.
 */
char *guarded_realpath(const char *path, char *buffer)
{
    char *result = !entered.access         ? canonicalize_file_name(path)
                   : entered.original_path ? string_copy(entered.original_path)
                                           : file_view_read_link(entered.access->files, path);

    if (!result || !buffer)
        return result;

    bool fits = snprintf(buffer, PATH_MAX, "%s", result) < PATH_MAX;
    free(result);
    if (!fits)
        errno = ENAMETOOLONG;
    return fits ? buffer : NULL;
}

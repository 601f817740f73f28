/* With this, libc's headers would define inline functions named open and realpath too. */
#undef _FORTIFY_SOURCE

#include "object/dwarf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/budget.h"
#include "object/elf_allowance.h"
#include "object/elf_file.h"
#include "object/elf_size.h"

static __thread struct debug_access *entered;

void dwarf_file_enter(struct debug_access *access)
{
    entered = access;
}

void dwarf_file_leave(void)
{
    entered = NULL;
}

static bool is_string_section(const char *name)
{
    return elf_size_is_dwarf(name) &&
           (strstr(name, "debug_line_str") ||
            (strstr(name, "debug_str") && !strstr(name, "debug_str_offsets")));
}

/*
 * libdw 0.188 hands out strings that run past their section. By now it has inflated every section
 * that it will use.
 */
static bool strings_are_terminated(Elf *elf)
{
    size_t names;

    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        bool is_used = name && is_string_section(name) && !(header.sh_flags & SHF_COMPRESSED);
        const Elf_Data *data = is_used ? elf_rawdata(section, NULL) : NULL;

        if (data && data->d_buf && data->d_size && ((const char *)data->d_buf)[data->d_size - 1])
            return false;
    }
    return true;
}

static Dwarf *begin(Elf *elf)
{
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

    if (!dwarf || strings_are_terminated(elf))
        return dwarf;
    dwarf_end(dwarf);
    return NULL;
}

Dwarf *dwarf_file_open(struct debug_access *access, Elf *elf, int descriptor)
{
    if (!elf)
        return NULL;

    uint64_t allowance = elf_allowance(descriptor);
    uint64_t size = elf_size_of_dwarf(elf, allowance);

    /* libdw's tables of lines and units come on top. */
    if (size > allowance || (size && !budget_can_afford(size + size / 2))) {
        AUTO_FREE char *path = file_view_path_of(access->files, descriptor);

        debug_access_refuse(access, path ?: "its DWARF", size > allowance ? EFBIG : ENOMEM);
        return NULL;
    }
    dwarf_file_enter(access);

    Dwarf *dwarf = begin(elf);
    dwarf_file_leave();
    return dwarf;
}

/* Every unit may name the same large file, so the files of one object share a limit. */
static bool charge(struct debug_access *access, const char *path, uint64_t bytes,
                   uint64_t allowance)
{
    if (bytes <= allowance && !budget_can_afford(bytes)) {
        debug_access_refuse(access, path, ENOMEM);
        return false;
    }
    access->libdw_bytes += bytes <= allowance ? bytes : 0;
    if (bytes <= allowance && access->libdw_bytes <= ELF_MAX_BYTES)
        return true;
    debug_access_refuse(access, path, EFBIG);
    return false;
}

static bool copy_bytes(int to, int from, off_t size)
{
    for (off_t at = 0; at < size;) {
        if (sendfile(to, from, &at, (size_t)(size - at)) <= 0)
            return false;
    }
    return true;
}

static bool is_fit_to_read(struct debug_access *access, const char *path, int copy,
                           uint64_t allowance)
{
    Elf *elf = elf_file_open_within(copy, allowance);
    bool fits = elf && charge(access, path, elf_size_of_dwarf(elf, allowance), allowance);
    Dwarf *dwarf = fits ? begin(elf) : NULL;

    dwarf_end(dwarf);
    elf_end(elf);
    return dwarf != NULL;
}

/*
 * libdw maps the file that it gets. It gets a copy, since the file's owner could otherwise change
 * it after the checks, or cut it short and so kill memtrace with SIGBUS.
 */
static int open_copy(struct debug_access *access, const char *path)
{
    AUTO_CLOSE int original = debug_access_open(access, path);
    uint64_t allowance = elf_allowance(original);
    struct stat status;

    if (original < 0 || fstat(original, &status) != 0 ||
        !charge(access, path, (uint64_t)status.st_size, allowance))
        return -1;

    int copy = memfd_create("dwarf", MFD_CLOEXEC);
    if (copy >= 0 && copy_bytes(copy, original, status.st_size) &&
        is_fit_to_read(access, path, copy, allowance))
        return copy;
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
    if (entered) {
        int copy = open_copy(entered, path);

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
    char *result =
        entered ? file_view_read_link(entered->files, path) : canonicalize_file_name(path);

    if (!result || !buffer)
        return result;

    bool fits = snprintf(buffer, PATH_MAX, "%s", result) < PATH_MAX;
    free(result);
    if (!fits)
        errno = ENAMETOOLONG;
    return fits ? buffer : NULL;
}

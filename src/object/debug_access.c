#include "object/debug_access.h"

#include <errno.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/shortage.h"
#include "object/elf_allowance.h"

int debug_access_open(struct debug_access *access, const char *path)
{
    int descriptor = file_view_open(access->files, path, ELF_MAX_BYTES);

    if (descriptor >= 0 && elf_allowance_covers(descriptor))
        return descriptor;
    debug_access_refuse(access, path, descriptor < 0 ? errno : EFBIG);
    cleanup_descriptor(&descriptor);
    return -1;
}

bool debug_access_charge(struct debug_access *access, const char *path, uint64_t bytes,
                         uint64_t allowance)
{
    if (bytes <= allowance && !budget_can_afford(bytes)) {
        debug_access_refuse(access, path, ENOMEM);
        return false;
    }
    access->split_bytes += bytes <= allowance ? bytes : 0;
    if (bytes <= allowance && access->split_bytes <= ELF_MAX_BYTES)
        return true;
    debug_access_refuse(access, path, EFBIG);
    return false;
}

/* NULL for a file that is simply not there, as most places that are tried have none. */
static const char *words_for_cause(int cause)
{
    switch (cause) {
    case EACCES:
        return "may not be read by the target's user";
    case EFBIG:
        return "would take too much memory to read";
    case ENOMEM:
        return "does not fit into --max-memory";
    case EMFILE:
    case ENFILE:
        return "was not opened, since " SHORTAGE_WORDS;
    case EMEDIUMTYPE:
        return "is not a regular file";
    case EWOULDBLOCK:
        return "is leased to another process";
    case EBADMSG:
        return "is damaged or in an unknown format; install or build it again";
    case ENOBUFS:
        return "could not be copied into memory; check memtrace's limits on open files and file "
               "size";
    default:
        return NULL;
    }
}

void debug_access_refuse(struct debug_access *access, const char *path, int cause)
{
    const char *words = words_for_cause(cause);

    if (words)
        debug_access_explain(access, "%s %s", path, words);
}

void debug_access_explain(struct debug_access *access, const char *format, ...)
{
    va_list arguments;

    if (access->refusal)
        return;
    va_start(arguments, format);
    access->refusal = string_vformat(format, arguments);
    va_end(arguments);
}

char *debug_access_take_refusal(struct debug_access *access)
{
    char *refusal = access->refusal;

    access->refusal = NULL;
    return refusal;
}

void debug_access_free(struct debug_access *access)
{
    free(debug_access_take_refusal(access));
}

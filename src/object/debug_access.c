#include "object/debug_access.h"

#include <errno.h>
#include <unistd.h>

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
    case EMEDIUMTYPE:
        return "is not a regular file";
    case EWOULDBLOCK:
        return "is leased to another process";
    default:
        return NULL;
    }
}

void debug_access_refuse(struct debug_access *access, const char *path, int cause)
{
    const char *words = words_for_cause(cause);

    if (words && !access->refusal)
        access->refusal = string_format("%s %s", path, words);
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

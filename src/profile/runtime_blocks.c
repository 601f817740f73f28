#include "profile/runtime_blocks.h"

#include "base/text.h"

enum {
    NEAR_FRAMES = 8
};

/* By their endings, since debug information gives the same functions prefixes. */
static const char *const keepers[] = {
    "_IO_file_doallocate",
    "_IO_wfile_doallocate",
    "_dl_allocate_tls",
    "__tls_get_addr",
    "__cxa_thread_atexit_impl",
    "__new_exitfn",
    "__cxa_atexit",
    "__tzfile_read",
    "__tzstring",
    "__tz_convert",
    "tzset_internal",
};

bool stack_is_kept_by_runtime(const struct profile_frame *frames, const struct profile_stack *stack)
{
    for (size_t depth = 0; depth < stack->depth && depth < NEAR_FRAMES; depth++) {
        const char *function = frames[stack->frames[depth]].function;

        for (size_t i = 0; function && i < ARRAY_LENGTH(keepers); i++) {
            if (text_ends_with(function, keepers[i]))
                return true;
        }
    }
    return false;
}

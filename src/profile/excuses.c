#include "profile/excuses.h"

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

static bool is_kept_by_runtime(const struct profile_frame *frames,
                               const struct profile_stack *stack)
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

static bool starts_in_inlined_operator(const struct profile_frame *frames,
                                       const struct profile_stack *stack)
{
    for (size_t depth = 0; depth < stack->depth && frames[stack->frames[depth]].inlined; depth++) {
        if (profile_frame_is_operator(&frames[stack->frames[depth]]))
            return true;
    }
    return false;
}

bool finding_is_excused(const struct profile_frame *frames, const struct profile_finding *finding)
{
    if (finding->figures.kind == FINDING_ESCAPED)
        return is_kept_by_runtime(frames, &finding->allocated_at);
    return finding->figures.freed_by &&
           (starts_in_inlined_operator(frames, &finding->stack) ||
            starts_in_inlined_operator(frames, &finding->allocated_at));
}

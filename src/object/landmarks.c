#include "object/landmarks.h"

#include "arch/system_calls.h"
#include "base/text.h"
#include "object/elf_file.h"
#include "object/leak_checker.h"
#include "object/libc_version.h"

enum landmark {
    LOADER_HOOK,
    LOADER_DEBUG,
    LOADER_DEBUG_POINTER,
    THREAD_CLEANUP,
    SHARED_GLIBC,
    FREE,
    PROCESS_EXIT,
    THREAD_EXIT,
    MAIN_ARENA,
    LEAK_CHECK,
    OLD_THREAD_START,
    NEW_THREAD_START,
    GLIB_VERSION,
    JEMALLOC_OPERATORS,
    CXX_PERSONALITY,
    RUST_PERSONALITY,
    CONFINING_CALL,
    THREAD_SELF,
    TID_DESCRIPTION,
    KEYS_DESCRIPTION,
    CLOCK,
    USABLE_SIZE,
    LANDMARK_COUNT,
};

static const char *const landmark_symbols[LANDMARK_COUNT] = {
    "_dl_debug_state",
    "_r_debug",
    "_dl_debug_addr",
    "__malloc_arena_thread_freeres",
    "gnu_get_libc_version",
    "free",
    "exit",
    "pthread_exit",
    "main_arena",
    "__lsan_do_leak_check",
    "__clone",
    "__clone3",
    "glib_minor_version",
    "_ZL9handleOOMmb",
    "__gxx_personality_v0",
    "rust_eh_personality",
    "prctl",
    "pthread_self",
    "_thread_db_pthread_tid",
    "_thread_db_pthread_specific",
    ARCH_VDSO_CLOCK,
    "malloc_usable_size",
};

void landmarks_want(struct definitions *definitions)
{
    for (size_t i = 0; i < LANDMARK_COUNT; i++)
        definitions_want(definitions, NULL, landmark_symbols[i]);
}

static struct span landmark(const struct definitions *definitions, enum landmark which)
{
    return definitions_find(definitions, NULL, landmark_symbols[which]);
}

/* GLib cut its small objects out of larger blocks until version 2.76. */
static bool has_slice_allocator(const struct object *object, const struct definitions *definitions)
{
    uint64_t address = landmark(definitions, GLIB_VERSION).start;
    uint32_t minor_version;

    return address && object_read(object, address, &minor_version, sizeof(minor_version)) &&
           minor_version < 76;
}

/* For debuggers, glibc describes a member by its bits, its count and its offset. */
static uint32_t read_offset(const struct object *object, uint64_t address)
{
    uint32_t description[3];

    return address && object_read(object, address, description, sizeof(description))
               ? description[2]
               : 0;
}

static bool is_cxx_runtime(const struct object *object)
{
    const char *name = path_basename(object->path);

    return text_starts_with(name, "libstdc++.") || text_starts_with(name, "libc++");
}

static void note_operators(struct probe_plan *plan, const struct definitions *definitions)
{
    for (const struct allocator_function *each = allocator_operators(); each->symbol; each++) {
        struct span code = definitions_find(definitions, NULL, each->symbol);

        if (code.start)
            vector_push(each->signature.action == WIRE_NEW ? &plan->new_code : &plan->delete_code,
                        code);
        plan->exports_operators |= definitions_is_public(definitions, each->symbol);
    }
    span_list_merge(&plan->new_code);
    span_list_merge(&plan->delete_code);
    plan->exports_free = definitions_is_public(definitions, landmark_symbols[FREE]);
}

void landmarks_note(struct probe_plan *plan, struct object *object,
                    const struct definitions *definitions)
{
    if (landmark(definitions, LOADER_HOOK).start) {
        plan->debug_address = landmark(definitions, LOADER_DEBUG).start;
        plan->debug_pointer = landmark(definitions, LOADER_DEBUG_POINTER).start;
    }
    plan->thread_cleanup = landmark(definitions, THREAD_CLEANUP);
    if (!plan->thread_cleanup.start && landmark(definitions, SHARED_GLIBC).start)
        plan->shared_free = landmark(definitions, FREE).start;
    plan->has_slices = has_slice_allocator(object, definitions);
    if (landmark(definitions, SHARED_GLIBC).start && !plan->debug_address)
        plan->glibc_version = libc_version_read(object);
    plan->thread_starts[0] = landmark(definitions, OLD_THREAD_START);
    plan->thread_starts[1] = landmark(definitions, NEW_THREAD_START);
    plan->main_arena = landmark(definitions, MAIN_ARENA);
    plan->checks_leaks =
        landmark(definitions, LEAK_CHECK).start || leak_checker_is_built_in(object);
    plan->has_jemallocs_operators = landmark(definitions, JEMALLOC_OPERATORS).start != 0;
    plan->handles_exceptions |= landmark(definitions, CXX_PERSONALITY).start ||
                                landmark(definitions, RUST_PERSONALITY).start;
    plan->is_cxx_runtime = is_cxx_runtime(object);
    plan->handles_exceptions &= !plan->is_allocator_library && !plan->is_cxx_runtime;
    note_operators(plan, definitions);
    plan->process_exit = landmark(definitions, PROCESS_EXIT).start;
    plan->thread_exit = landmark(definitions, THREAD_EXIT).start;
    plan->confining_call = landmark(definitions, CONFINING_CALL);
    plan->clock = landmark(definitions, CLOCK).start;
    plan->usable_size = landmark(definitions, USABLE_SIZE).start;
    plan->thread_self = landmark(definitions, THREAD_SELF).start;
    plan->tid_offset = read_offset(object, landmark(definitions, TID_DESCRIPTION).start);
    plan->keys_offset = read_offset(object, landmark(definitions, KEYS_DESCRIPTION).start);
}

struct outermost_signs landmarks_outermost_signs(const struct probe_plan *plan)
{
    return (struct outermost_signs){plan->debug_address != 0,
                                    {plan->process_exit, plan->thread_exit}};
}

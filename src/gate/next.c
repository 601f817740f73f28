/*
 * Finds the functions behind the gate. dlsym takes the loader's lock, so they are all found at the
 * first call or in the constructor, before the program has locks of its own.
 */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>

#include "gate/preloaded.h"

#define NAME_OF(name) #name,

static const char *const names[NEXT_COUNT] = {C_FUNCTIONS(NAME_OF) OPERATORS(NAME_OF)};

HOT_DATA void *next_functions[NEXT_COUNT];
HOT_DATA bool next_operators_are_plain;
HOT_DATA bool next_realloc_is_plain;

/* From the linker: where the gate's code begins and ends. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _etext[] __attribute__((visibility("hidden")));

static void *found_malloc;
static bool has_looked;
static THREAD_LOCAL bool is_looking; /* dlsym may allocate */

static void *refuse(void)
{
    errno = ENOMEM;
    return NULL;
}

static const void *object_of(const void *function)
{
    Dl_info info;

    return dladdr(function, &info) ? info.dli_fbase : NULL;
}

/* An allocator's own are. A runtime's are too, unless the program replaces one that they call. */
static bool are_plain(const void *operator_new)
{
    Dl_info info;

    if (object_of(operator_new) == object_of(found_malloc))
        return true;
    if (!dladdr(operator_new, &info) || !info.dli_fname ||
        (!strstr(info.dli_fname, "/libstdc++.so") && !strstr(info.dli_fname, "/libc++")))
        return false;
    for (size_t i = 0; i < NEXT_COUNT; i++) {
        uintptr_t first = (uintptr_t)dlsym(RTLD_DEFAULT, names[i]);

        if (first < (uintptr_t)__ehdr_start || first >= (uintptr_t)_etext)
            return false;
    }
    return true;
}

static void find_operators(void *scope)
{
    for (size_t i = NEXT__Znwm; i < NEXT_COUNT; i++)
        __atomic_store_n(&next_functions[i], dlsym(scope, names[i]), __ATOMIC_RELEASE);
}

/*
 * A look-up that failed would show in the program's next dlerror. The second call frees the text.
 */
static void forget_errors(void)
{
    if (dlerror())
        dlerror();
}

__attribute__((constructor)) static void look(void)
{
    int cause = errno;

    if (__atomic_load_n(&has_looked, __ATOMIC_ACQUIRE) || is_looking)
        return;
    is_looking = true;
    found_malloc = dlsym(RTLD_NEXT, names[NEXT_malloc]);
    for (size_t i = NEXT_free; i < NEXT__Znwm; i++)
        __atomic_store_n(&next_functions[i], dlsym(RTLD_NEXT, names[i]), __ATOMIC_RELEASE);
    next_realloc_is_plain =
        NEXT_ADDRESS(realloc) &&
        object_of(NEXT_ADDRESS(realloc)) == object_of(dlsym(RTLD_NEXT, "gnu_get_libc_version"));

    void *operator_new = dlsym(RTLD_NEXT, names[NEXT__Znwm]);
    if (operator_new) {
        next_operators_are_plain = are_plain(operator_new);
        find_operators(RTLD_NEXT);
    }
    forget_errors();
    __atomic_store_n(&has_looked, true, __ATOMIC_RELEASE);
    is_looking = false;
    errno = cause;
}

struct nth_object {
    size_t skipped;
    char path[1024];
};

static int copy_path(struct dl_phdr_info *info, size_t size __attribute__((unused)), void *context)
{
    struct nth_object *wanted = context;

    if (wanted->skipped--)
        return 0;
    strncpy(wanted->path, info->dlpi_name ?: "", sizeof(wanted->path) - 1);
    return 1;
}

/* A C program can load C++ later, in a scope of its own. That library then stays loaded. */
static void look_in_every_scope(void)
{
    int cause = errno;

    for (size_t index = 0; !NEXT_ADDRESS(_Znwm); index++) {
        struct nth_object object = {.skipped = index};

        if (!dl_iterate_phdr(copy_path, &object))
            break;

        void *scope = *object.path ? dlopen(object.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        void *operator_new = scope ? dlsym(scope, names[NEXT__Znwm]) : NULL;
        if (operator_new && object_of(operator_new) != object_of(names))
            find_operators(scope);
        else if (scope)
            dlclose(scope);
    }
    forget_errors();
    errno = cause;
}

RARELY void *next_find(enum next_function function)
{
    look();
    /* The first malloc that comes through here shows that no other library has taken its place. */
    if (function == NEXT_malloc && found_malloc) {
        gate_state.in_use = true;
        __atomic_store_n(&next_functions[NEXT_malloc], found_malloc, __ATOMIC_RELEASE);
    }
    if (function >= NEXT__Znwm)
        look_in_every_scope();
    return next_functions[function] ?: function < NEXT__Znwm ? (void *)refuse : NULL;
}

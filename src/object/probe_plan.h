/* What to probe in one object, and how to read frames that lie inside its allocator. */
#pragma once

#include "object/allocators.h"
#include "object/leak_requests.h"
#include "object/object.h"
#include "object/probe.h"
#include "object/python_build.h"

/* A function that gives a block or takes one back, under the first of its names. */
struct heap_function {
    const char *name; /* without its prefix */
    const char *allocator;
    struct span code; /* past any thunk */
    struct signature signature;
    bool is_custom;
    struct span thunk; /* if all calls but those of other heap functions pass it, and else empty */
};

/* One that maps memory or is a milestone, or the loader's hook. */
struct other_function {
    const char *name;
    struct span code;
    struct signature signature;
};

struct probe_plan {
    probe_list probes;
    VECTOR(struct heap_function) heap_functions;
    VECTOR(struct other_function) other_functions;
    VECTOR(const char *) allocators;
    VECTOR(const char *) custom_symbols; /* the functions of --allocator that this object defines */
    string_list onward;     /* other files' functions to which those jump at their end */
    string_list sought;     /* the names that probe_plan_add_onward has looked for in this object */
    uint64_t debug_address; /* of the loader's r_debug, or 0 */
    uint64_t debug_pointer; /* musl has only a pointer to it */
    uint64_t process_exit;  /* libc's exit and pthread_exit, or 0 */
    uint64_t thread_exit;
    struct span confining_call; /* libc's prctl */
    uint64_t clock;             /* the vDSO's clock_gettime */
    uint64_t usable_size;       /* malloc_usable_size, or 0 */
    uint64_t thread_self;       /* libc's pthread_self, or 0 */
    uint32_t tid_offset;        /* where glibc says that a thread's record has its id, or 0 */
    uint32_t keys_offset;       /* and its thread-specific data */

    struct python_build python;
    struct leak_requests leak_requests; /* known only where the policy scans */

    uint64_t gate_state; /* its address, if the object is a gate */
    uint64_t annotation_probe;
    uint64_t annotation_semaphore;
    const char *partial_allocator; /* one that has too few symbols to be probed, or NULL */
    bool is_spliced_gate;
    bool is_annotated;       /* it was built with memtrace.h */
    bool stands_behind_gate; /* it is a library whose allocator a gate would wrap */
    bool has_slices;         /* it is a GLib with an allocator of its own */
    bool checks_leaks;       /* it holds LeakSanitizer */
    bool bypasses_gate;      /* it imports functions that could free a sample unseen */
    /* These three are known only where the policy allows for a gate. */
    bool imports_extensions; /* see allocator_name_is_extension */
    bool imports_valloc;     /* or pvalloc */
    bool imports_break;      /* it calls brk or sbrk */
    bool handles_exceptions; /* it has code of C++ or Rust, and is not that language's runtime */

    /* The global operators new and delete that it defines, whoever wrote them. Both are merged. */
    span_list new_code;
    span_list delete_code;
    bool exports_operators;
    bool exports_free;
    bool is_cxx_runtime;

    span_list allocator_code; /* of the functions that give blocks out or take them back */
    span_list helper_code;    /* of the others, unless it is all of a library */
    bool is_allocator_library;
    bool has_jemallocs_operators;
    struct span main_arena;       /* glibc's, where it has a symbol */
    struct span thread_starts[2]; /* clone and clone3, where they have symbols */
    unsigned glibc_version;       /* the minor one, of a shared glibc, and else 0 */
    uint64_t shared_free;         /* glibc's free, in a shared libc */
    struct span thread_cleanup;   /* what frees an ending thread's cache, in a static one */
};

enum frame_role {
    FRAME_ORDINARY,
    /* Where a stack is cut. It may be any of the others. */
    FRAME_UNKNOWN,
    /* What is mapped below this frame serves the heap, and is not counted again. */
    FRAME_IN_ALLOCATOR,
    /* The same, but in no function that gives blocks out: what it allocates is for itself. */
    FRAME_IN_ALLOCATORS_HELPER,
    /* glibc frees the cached chunks of an ending thread a second time from here. */
    FRAME_FREES_CACHE,
    /* Counts as the allocator, and is never shown. */
    FRAME_IN_GATE,
};

/* Made on first use, by the object's policy. Most objects have an empty plan. */
const struct probe_plan *probe_plan_for(struct object *object);
/*
 * Adds the exits of this function, if the object has it, for another's that ends by jumping there.
 */
void probe_plan_add_onward(struct object *object, const char *symbol);
bool probe_plan_is_loader(const struct probe_plan *plan); /* glibc's */
/* Whether a gate is to see the object's requests to valgrind. It must see them from the start. */
bool probe_plan_diverts_requests(struct object *object);
bool probe_plan_has_allocator(const struct probe_plan *plan, const char *name);
/* Whether the operator new at this address is known to be the allocator's own. */
bool probe_plan_is_allocators_operator(const struct probe_plan *plan, uint64_t address);
enum frame_role probe_plan_frame_role(struct object *object, uint64_t address);
void probe_plan_destroy(struct probe_plan *plan);

#include "analysis/wrappers.h"

#include "analysis/generated_frames.h"
#include "analysis/python_code.h"
#include "base/text.h"

#define ALLOCATION "@(malloc|calloc|realloc|reallocarray|zalloc|memalign|strdup|strndup|memdup)"
#define MALLOC_OR_FREE "@(malloc|calloc|realloc|free)"
#define RUST_ALLOCATOR "core::alloc::global::GlobalAlloc"
#define RUST_METHOD "@(alloc|alloc_zeroed|realloc|dealloc)"

/*
 * Known names only. A guess such as "ends in alloc" would hide the very function that leaks, and
 * --fold covers the rest. The patterns are extended shell patterns.
 */
static const char *const wrapper_functions[] = {
    "?(x|z|e|ck|xx|safe_|checked_|my_|do_x|__|__libc_)" ALLOCATION "?(z|z_gently|_gently)",
    "?(x|z|e|ck|safe_|checked_|my_)free",
    "x@(n|2n|2|i|in|p)@(malloc|calloc|realloc|alloc)",
    "xmemdup@(z|0)",
    "?(*::)operator @(new|delete)?(\\[\\])",
    /* Redis */
    "z?(try)" MALLOC_OR_FREE "?(_usable|_usable_internal|_no_tcache|_num)",
    /* GLib, OpenSSL, FFmpeg, SDL, Ruby, Perl, PHP, nginx, PostgreSQL, SQLite, LLVM */
    "g_?(try_)" MALLOC_OR_FREE "?(0|_n|0_n)",
    "g_@(strdup|strndup|memdup|memdup2|slice_alloc|slice_alloc0)",
    "@(CRYPTO|av|SDL|ruby_x|objspace_x|Perl_safesys|__zend|_e)?(_)" ALLOCATION "?(z|0|2|_array)",
    "ngx_@(alloc|calloc|memalign|palloc|pnalloc|pcalloc|palloc_block|palloc_large|palloc_small)",
    "@(palloc|palloc0|repalloc|pstrdup|pg_malloc|AllocSetAlloc|MemoryContextAlloc?(Zero))",
    "sqlite3?(_|Db|Mem)@([Mm]alloc|[Rr]ealloc)?(64|Zero|Raw|RawNN|OrFree)",
    "dbMallocRawFinish",
    "llvm::@(safe_malloc|safe_calloc|safe_realloc|allocate_buffer|SmallVectorBase::*)",
    /* CPython */
    "?(_)Py@(Mem|Object)_?(Raw|Debug|DebugRaw)@(Malloc|Calloc|Realloc|Alloc|Free)",
};

static const char *const engine_wrappers[] = {
    /* HotSpot, V8 and Node, .NET */
    "os::@(malloc|realloc|strdup)",
    "@(AllocateHeap|ReallocateHeap|JLI_MemAlloc|JLI_StringDup)",
    "@(ChunkPool::allocate?(_chunk)|Arena::grow)",
    "v8::internal::@(AllocWithRetry|AllocAtLeastWithRetry|AlignedAllocWithRetry)",
    "node::Unchecked@(Malloc|Calloc|Realloc)",
    "uv__@(malloc|calloc|realloc|free)",
    "SystemNative_@(Malloc|Calloc|Realloc|AlignedAlloc)",
    /* In a stripped Go program, the C functions that these call have no names. */
    "runtime.?(asm)cgocall",
};

/* DWARF puts the entry points into a namespace of the crate that chooses the allocator. */
static const char *const rust_allocator_functions[] = {
    "?(*::)__@(rust|rdl|rg)_" RUST_METHOD,
    "<* as " RUST_ALLOCATOR ">::" RUST_METHOD,
    "*<impl " RUST_ALLOCATOR " for *>::" RUST_METHOD,
    RUST_ALLOCATOR "::" RUST_METHOD,
};

static const char *const runtime_namespaces[] = {
    "std::", "__gnu_cxx::", "__cxxabiv1::", "alloc::", "core::", "hashbrown::",
};

/* For a libc that is linked statically and has no line information. */
static const char *const runtime_functions[] = {
    "_start", "__!(pyx_*)", "_IO_*", "_dl_*", "_nl_*", "start_thread", "clone?(3)",
};

/* Go's runtime, and what cgo puts between Go and C. */
static const char *const go_functions[] = {
    "runtime[./]*",           "?(x)_cgo@(_|exp_)*", "*._@(Cfunc_|C2func_|cgo_)*",
    "crosscall@(1|2|_amd64)", "threadentry",
};

static const char *const runtime_files[] = {
    "/usr/@(lib|share|local)/go?(lang|-*)/src/*",
    "/usr/include/*",
    "*/include/c++/*",
    "/rustc/*",
    "/rust/deps/*",
    "*/rustlib/src/rust/*",
};

static const char *const runtime_modules[] = {
    "@(libc|libm|libdl|libpthread|librt|libgcc_s|libstdc++|libc++|libc++abi)@(.so*|-[0-9]*.so)",
    "libffi.so*",
    "ld-@(linux|musl|[0-9])*",
    "libstd-*.so",
    "lib@(jemalloc|tcmalloc|mimalloc)*",
    "\\[vdso\\]",
};

/* Those of the runtimes that generate code. */
static const char *const engine_modules[] = {
    "@(node|libnode.so*)",
    "@(java|lib@(jvm|java|jli|jimage|zip|nio|net|verify).so)",
    "@(dotnet|lib@(coreclr|clrjit|hostfxr|hostpolicy|System.*.Native*).so|System.*.dll)",
};

static const char *const package_folders[] = {
    "/lib/", "/lib64/", "/bin/", "/sbin/", "/usr/lib", "/usr/bin/", "/usr/sbin/",
};

static const char *const package_files[] = {"*/.cargo/@(registry|git)/*", "*/pkg/mod/*@v*"};

static bool matches_any(const char *const *patterns, size_t count, const char *text)
{
    for (size_t i = 0; text && i < count; i++) {
        if (text_matches(patterns[i], text))
            return true;
    }
    return false;
}

#define MATCHES(patterns, text) matches_any(patterns, ARRAY_LENGTH(patterns), text)

static bool has_prefix(const char *const *prefixes, size_t count, const char *text)
{
    for (size_t i = 0; text && i < count; i++) {
        if (text_starts_with(text, prefixes[i]))
            return true;
    }
    return false;
}

#define HAS_PREFIX(prefixes, text) has_prefix(prefixes, ARRAY_LENGTH(prefixes), text)

bool frame_may_be_users(const struct profile_frame *frame)
{
    if (frame->kind == FRAME_PYTHON)
        return python_code_ownership(frame) == OWNER_USER;
    if (frame->kind == FRAME_GENERATED)
        return generated_frame_ownership(frame) == OWNER_USER;
    return frame->module && !python_code_is_installed(frame) &&
           !HAS_PREFIX(package_folders, frame->module);
}

bool function_maps_for_collector(const char *name)
{
    static const char *const prefixes[] = {
        "x_cgo_mmap",
        "os::pd_commit_memory",
        "os::Linux::commit_memory",
        "v8::base::OS::Allocate",
    };

    return HAS_PREFIX(prefixes, name);
}

/* The short name would not do, as it has lost the trait. Few names get as far as the patterns. */
bool frame_is_rust_allocator(const struct profile_frame *frame)
{
    const char *name = frame->function;

    return name && (text_ends_with(name, "alloc") || text_ends_with(name, "alloc_zeroed")) &&
           MATCHES(rust_allocator_functions, name);
}

enum ownership frame_ownership(const struct profile_frame *frame, const char *name,
                               const string_list *extra_wrappers)
{
    if (matches_any((const char *const *)extra_wrappers->items, extra_wrappers->count, name))
        return OWNER_WRAPPER;
    if (frame->kind == FRAME_PYTHON)
        return python_code_ownership(frame);
    if (frame->kind == FRAME_GENERATED)
        return generated_frame_ownership(frame);
    if (MATCHES(wrapper_functions, name) || MATCHES(engine_wrappers, name) ||
        frame_is_rust_allocator(frame))
        return OWNER_WRAPPER;
    if (python_code_is_installed(frame))
        return python_code_ownership(frame);
    /* Where no frame is the user's, the engine's function says more than a template in it. */
    if (frame->module && MATCHES(engine_modules, path_basename(frame->module)))
        return HAS_PREFIX(runtime_namespaces, name) ? OWNER_WRAPPER : OWNER_RUNTIME;
    if (HAS_PREFIX(runtime_namespaces, name) || MATCHES(runtime_files, frame->file) ||
        MATCHES(go_functions, name) || (!frame->file && MATCHES(runtime_functions, name)) ||
        (frame->module && MATCHES(runtime_modules, path_basename(frame->module))))
        return OWNER_RUNTIME;
    if (!frame_may_be_users(frame) || MATCHES(package_files, frame->file))
        return OWNER_PACKAGE;
    return OWNER_USER;
}

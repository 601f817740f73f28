/*
 * Tells memtrace about scopes, tags and a program's own allocators. There is nothing to link.
 *
 * While no tracer is attached, a call costs one load and one branch, and its arguments are not
 * evaluated. Strings are copied during the call, up to 511 bytes. With MEMTRACE_DISABLE defined,
 * or on anything but Linux on x86-64 or arm64, the calls compile to nothing.
 */
#ifndef MEMTRACE_H
#define MEMTRACE_H

#include <stddef.h>

#if !defined(MEMTRACE_DISABLE) && defined(__GNUC__) && defined(__linux__) &&                       \
    (defined(__x86_64__) || defined(__aarch64__)) && defined(__LP64__)
#define MEMTRACE_BUILT_IN_
#define MEMTRACE_API_ __attribute__((__visibility__("hidden"), __nothrow__))
#else
#define MEMTRACE_API_
#endif

/* GCC would else warn that a fresh block is read before it is written. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__)
#define MEMTRACE_UNREAD_(index) __attribute__((__access__(__none__, index)))
#else
#define MEMTRACE_UNREAD_(index)
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum memtrace_storage {
    MEMTRACE_POOLED, /* cut from an arena, a slab or a collected heap */
    MEMTRACE_INLINE, /* a part of another block */
    MEMTRACE_FOREIGN /* held for the program elsewhere, as on a device */
};

struct memtrace_block {
    const void *address;
    size_t size;
};

/* Scopes nest per thread. A new block, from malloc or a pool, belongs to the innermost one. */
MEMTRACE_API_ void memtrace_scope_enter(const char *name);
MEMTRACE_API_ void memtrace_scope_leave(void);

/* The scope's blocks that are still live have escaped. This does not leave the scope. */
MEMTRACE_API_ void memtrace_scope_close(const char *name);

/* Says what a live block is for, and its type. NULL leaves either as it is. */
MEMTRACE_API_ MEMTRACE_UNREAD_(1) void memtrace_tag(const void *block, const char *origin,
                                                    const char *type);

/* A pool is known by its name. A batch has one stack, and up to 262,144 blocks. */
MEMTRACE_API_ MEMTRACE_UNREAD_(2) void memtrace_alloc(const char *pool, const void *block,
                                                      size_t size, enum memtrace_storage storage);
MEMTRACE_API_ void memtrace_alloc_many(const char *pool, const struct memtrace_block *blocks,
                                       size_t count, enum memtrace_storage storage);
MEMTRACE_API_ MEMTRACE_UNREAD_(2) void memtrace_free(const char *pool, const void *block);
MEMTRACE_API_ void memtrace_free_all(const char *pool);

/* The block keeps its site, tags and age. */
MEMTRACE_API_ MEMTRACE_UNREAD_(2)
    MEMTRACE_UNREAD_(3) void memtrace_move(const char *pool, const void *from, const void *to);

/* Ends a block that was announced and then not made. */
MEMTRACE_API_ MEMTRACE_UNREAD_(2) void memtrace_cancel(const char *pool, const void *block);

/* An address inside a closed block is a finding. */
MEMTRACE_API_ MEMTRACE_UNREAD_(1) void memtrace_use(const void *address);

/* Records a copy or a conversion. */
MEMTRACE_API_ MEMTRACE_UNREAD_(1)
    MEMTRACE_UNREAD_(2) void memtrace_adapt(const void *from, const void *to, size_t size,
                                            const char *what);

/* Ends one frame, tick or request. */
MEMTRACE_API_ void memtrace_frame(void);

#ifdef MEMTRACE_BUILT_IN_

/* The kernel raises this while a tracer is attached. */
extern volatile unsigned short memtrace_semaphore_ __attribute__((__visibility__("hidden")));

/* Keeps the call before it from becoming a jump, which would hide its caller. */
static __inline__ __attribute__((__always_inline__, __unused__)) void memtrace_stay_(void)
{
    __asm__ __volatile__("");
}

#define MEMTRACE_CALL_(call)                                                                       \
    (__builtin_expect(memtrace_semaphore_, 0) ? (call, memtrace_stay_()) : (void)0)

/* clang-format off */
#define MEMTRACE_SYMBOL_(name, type) \
    ".weak " name "\n.hidden " name "\n.type " name ", @" type "\n" name ":\n"

/* An entry is a landing pad, puts its number into the sixth argument, and jumps to the probe. */
#ifdef __x86_64__
/* The bytes are `endbr64; mov $number, %r9d`, whichever syntax the assembler expects. */
#define MEMTRACE_OPENING_(number) \
    ".byte 0xf3, 0x0f, 0x1e, 0xfa, 0x41, 0xb9\n.long " #number "\njmp .Lmemtrace_probe\n"
#define MEMTRACE_IDLE_ "nop\n"
#define MEMTRACE_ARGUMENTS_ "8@%rdi 8@%rsi 8@%rdx 8@%rcx 4@%r9d"
#define MEMTRACE_PAGE_ "4096"
#else
#define MEMTRACE_OPENING_(number) "hint 34\nmov w5, " #number "\nb .Lmemtrace_probe\n"
#define MEMTRACE_IDLE_ "b . + 4\n"
#define MEMTRACE_ARGUMENTS_ "8@x0 8@x1 8@x2 8@x3 4@x5"
#define MEMTRACE_PAGE_ "65536"
#endif

#define MEMTRACE_ENTRY_(name, number) \
    MEMTRACE_SYMBOL_("memtrace_" #name, "function") \
    MEMTRACE_OPENING_(number) \
    ".size memtrace_" #name ", . - memtrace_" #name "\n"

/*
 * Each program or library gets one copy of this: the functions, which all lead to one USDT probe,
 * and its semaphore. The kernel finds that by its offset in the file, so it starts a page that no
 * other segment maps. The numbers never change.
 */
__asm__(".ifndef .Lmemtrace_probe\n"
        ".pushsection .text.memtrace, \"axG\", @progbits, memtrace_probe, comdat\n"
        ".balign 4\n"
        ".cfi_startproc\n"
        MEMTRACE_ENTRY_(scope_enter, 1)
        MEMTRACE_ENTRY_(scope_leave, 2)
        MEMTRACE_ENTRY_(scope_close, 3)
        MEMTRACE_ENTRY_(tag, 4)
        MEMTRACE_ENTRY_(alloc, 5)
        MEMTRACE_ENTRY_(alloc_many, 6)
        MEMTRACE_ENTRY_(free, 7)
        MEMTRACE_ENTRY_(free_all, 8)
        MEMTRACE_ENTRY_(move, 9)
        MEMTRACE_ENTRY_(cancel, 10)
        MEMTRACE_ENTRY_(use, 11)
        MEMTRACE_ENTRY_(adapt, 12)
        MEMTRACE_ENTRY_(frame, 13)
        MEMTRACE_SYMBOL_("memtrace_probe", "function")
        ".Lmemtrace_probe:\n"
        MEMTRACE_IDLE_
        "ret\n"
        ".size memtrace_probe, . - memtrace_probe\n"
        ".cfi_endproc\n"
        ".popsection\n"
        ".pushsection .probes, \"awG\", @progbits, memtrace_probe, comdat\n"
        ".balign " MEMTRACE_PAGE_ "\n"
        MEMTRACE_SYMBOL_("memtrace_semaphore_", "object")
        ".Lmemtrace_semaphore:\n"
        ".short 0\n"
        ".size memtrace_semaphore_, 2\n"
        ".popsection\n"
        ".pushsection .note.stapsdt, \"G\", @note, memtrace_probe, comdat\n"
        ".balign 4\n"
        ".long 8, .Lmemtrace_note_end - .Lmemtrace_note, 3\n"
        ".asciz \"stapsdt\"\n"
        ".Lmemtrace_note:\n"
        ".quad .Lmemtrace_probe, _.stapsdt.base, .Lmemtrace_semaphore\n"
        ".asciz \"memtrace\", \"annotation\", \"" MEMTRACE_ARGUMENTS_ "\"\n"
        ".Lmemtrace_note_end:\n"
        ".balign 4\n"
        ".popsection\n"
        ".endif\n"
        ".ifndef _.stapsdt.base\n"
        ".pushsection .stapsdt.base, \"aG\", @progbits, .stapsdt.base, comdat\n"
        MEMTRACE_SYMBOL_("_.stapsdt.base", "object")
        ".byte 0\n"
        ".size _.stapsdt.base, 1\n"
        ".popsection\n"
        ".endif\n");
/* clang-format on */

#else

/* The arguments are still checked, and count as used. */
#define MEMTRACE_CALL_(call) (0 ? call : (void)0)

#endif

#ifdef __cplusplus
}
#endif

#define memtrace_scope_enter(...) MEMTRACE_CALL_(memtrace_scope_enter(__VA_ARGS__))
#define memtrace_scope_leave() MEMTRACE_CALL_(memtrace_scope_leave())
#define memtrace_scope_close(...) MEMTRACE_CALL_(memtrace_scope_close(__VA_ARGS__))
#define memtrace_tag(...) MEMTRACE_CALL_(memtrace_tag(__VA_ARGS__))
#define memtrace_alloc(...) MEMTRACE_CALL_(memtrace_alloc(__VA_ARGS__))
#define memtrace_alloc_many(...) MEMTRACE_CALL_(memtrace_alloc_many(__VA_ARGS__))
#define memtrace_free(...) MEMTRACE_CALL_(memtrace_free(__VA_ARGS__))
#define memtrace_free_all(...) MEMTRACE_CALL_(memtrace_free_all(__VA_ARGS__))
#define memtrace_move(...) MEMTRACE_CALL_(memtrace_move(__VA_ARGS__))
#define memtrace_cancel(...) MEMTRACE_CALL_(memtrace_cancel(__VA_ARGS__))
#define memtrace_use(...) MEMTRACE_CALL_(memtrace_use(__VA_ARGS__))
#define memtrace_adapt(...) MEMTRACE_CALL_(memtrace_adapt(__VA_ARGS__))
#define memtrace_frame() MEMTRACE_CALL_(memtrace_frame())

/*
 * The block is leaked on purpose, so it and what it holds are suppressed. This is a tag and has no
 * entry of its own, so that it links with objects that were built with an older header.
 */
#define MEMTRACE_IGNORE_(...) memtrace_tag((__VA_ARGS__), NULL, "memtrace_ignore")

#ifdef __GNUC__
static __inline__ __attribute__((__unused__))
#else
static inline
#endif
MEMTRACE_UNREAD_(1) void memtrace_ignore(const void *block)
{
    MEMTRACE_IGNORE_(block);
}

#define memtrace_ignore(...) MEMTRACE_IGNORE_(__VA_ARGS__)

#endif

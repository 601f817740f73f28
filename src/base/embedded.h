/* Builds a file into the program. The Makefile says in which folder the assembler finds it. */
#pragma once

/*
 * Declares NAME and NAME_end around its bytes, and a NUL follows them. They are hidden so that no
 * table of addresses comes between: on arm64, the linker gives all local labels one entry there.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): it is the name that is declared. */
#define EMBED_FILE(name, file)                                                                     \
    __asm__(".pushsection .rodata\n"                                                               \
            ".balign 8\n" #name ":\n"                                                              \
            ".incbin \"" file "\"\n" #name "_end:\n"                                               \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char name[] __attribute__((visibility("hidden")));                                \
    extern const char name##_end[] __attribute__((visibility("hidden")))
/* NOLINTEND(bugprone-macro-parentheses) */

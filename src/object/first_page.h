/*
 * The first page of a program or a library. A core keeps that page, so it tells which build was
 * mapped and how, even when the file is gone.
 */
#pragma once

#include "arch/arch.h"
#include "base/span.h"

struct first_page {
    unsigned char bytes[ARCH_MIN_PAGE_BYTES];
};

/* A part of the file that is loaded. */
struct loaded_part {
    struct span span; /* counted from where the first page lies */
    bool executable;
};

typedef VECTOR(struct loaded_part) loaded_parts;

/* Adds nothing unless the page begins a 64-bit ELF file. */
void first_page_list_parts(const struct first_page *page, loaded_parts *parts);
/* In hex, or NULL if the page does not have one. The caller frees it. */
char *first_page_build_id(const struct first_page *page);

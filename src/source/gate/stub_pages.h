/*
 * The pages that hold a process's hooks and stubs: those that it has, and those that a plan would
 * add. A plan changes only this copy of them. What has once been written stays, since a thread may
 * still be inside it.
 */
#pragma once

#include <limits.h>

#include "base/span.h"
#include "proc/maps.h"

enum {
    STUB_PAGES_LIMIT = 1024,
    STUB_PAGE_IMPOSSIBLE = INT_MAX / 1024, /* as a cost; it may be added up */
};

struct stub_page {
    uint64_t address;
    bool is_mapped;
    uint8_t *planned; /* it follows `present` */
    uint8_t present[];
};

struct stub_pages {
    int memory;
    const struct proc_maps *maps;
    struct span stack_room;
    struct span break_room; /* into which the heap would grow */
    bool needs_break;       /* the program moves the break itself, and may not expect a failure */
    VECTOR(struct stub_page *) pages;
};

/* It borrows `memory` and `maps`. */
struct stub_pages stub_pages_read(uint32_t tid, int memory, const struct proc_maps *maps,
                                  bool needs_break);
void stub_pages_free(struct stub_pages *pages);

/* What it takes to have pages for these bytes: 0 if they are there, and more for a worse place. */
int stub_pages_cost(const struct stub_pages *pages, uint64_t address, size_t size);
/* What the plan has there so far. Bytes outside its pages are blank. */
void stub_pages_get(const struct stub_pages *pages, uint64_t address, uint8_t *bytes, size_t size);
bool stub_pages_are_blank(const struct stub_pages *pages, uint64_t address, size_t size);
/* Adds the pages that are missing, which must be possible. */
void stub_pages_put(struct stub_pages *pages, uint64_t address, const uint8_t *bytes, size_t size);
/* A blank run in the page of `address` or one of the next, or 0. */
uint64_t stub_pages_find_room(const struct stub_pages *pages, uint64_t address, size_t size);

/* Pages within `reach` of an address: those of the plan, and then the nearest that could be added.
 */
address_list stub_pages_list_near(const struct stub_pages *pages, uint64_t address, uint64_t reach);
/* A blank run in the page at this very address, or 0. */
uint64_t stub_pages_find_room_in(const struct stub_pages *pages, uint64_t address, size_t size);

span_list stub_pages_list_missing(const struct stub_pages *pages);
/* Makes the process's pages what the plan says. No diversion may lead to a byte that changes. */
bool stub_pages_write(const struct stub_pages *pages);

/*
 * One budget for all of memtrace's resident memory. Nothing is refused an allocation. Instead the
 * budget counts as spent while there is still enough left to write the dump, and whoever records
 * must then stop. Work that can be left out asks for room first. Any thread may make these calls.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum budget_state {
    BUDGET_OPEN,
    BUDGET_AT_LIMIT,
    BUDGET_REFUSED, /* the system has refused memory before the limit was reached */
};

/* Until this is called there is no limit. */
void budget_begin(uint64_t limit);
uint64_t budget_limit(void);

/* As of the last measurement. Once it is not open, it stays so until budget_reopen. */
enum budget_state budget_state(void);
enum budget_state budget_measure(void);
/* After memory has been freed. Returns whether the budget is open again. */
bool budget_reopen(void);

/* Adds to what writing the dump will take, or with a negative amount takes from it. */
void budget_set_aside(ssize_t bytes);

/* Whether this much more can be used without spending the budget. */
bool budget_has_room(uint64_t bytes);
/* The same for a page or a stream, which takes about as much as the dump. */
bool budget_has_room_for_view(void);
/* For a part of writing the dump: whether this much more stays within the limit. */
bool budget_can_afford(uint64_t bytes);

/* For the allocator. `next_size` is what the block's next growth may ask for. */
void budget_note_allocation(size_t size, size_t next_size);
/* After an allocation has failed. Returns whether it is worth trying again. */
bool budget_note_failure(void);

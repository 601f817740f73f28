/*
 * ledger/ keeps the books of one process: events in; live blocks, totals, peaks and findings out.
 * It does no I/O and knows nothing of BPF.
 *
 * A ledger has two halves. heap/ accounts for malloc and mmap. annotations/ accounts for the calls
 * of memtrace.h, and exists only in a process that has that header. ledger.c hands each event to
 * one of them, and tells the second what the first has changed.
 */
#pragma once

#include "ledger/contents.h"
#include "ledger/heap/group.h"
#include "ledger/summary.h"
#include "model/event.h"
#include "model/occurrence.h"

struct ledger;

/* `from_start` says that no allocation came before the first event. */
struct ledger *ledger_create(struct ledger_group *group, bool from_start, uint64_t time_ns);
/*
 * The ledger of a forked child, which holds what its parent holds. The two share their tables until
 * either changes a part, so one thread must own both. They may end in any order.
 */
struct ledger *ledger_fork(struct ledger *parent, uint64_t time_ns);
void ledger_destroy(struct ledger *ledger);

void ledger_apply(struct ledger *ledger, const struct event *event);
/* Growth is judged up to this moment, since nothing that the process does later will be seen. */
void ledger_stop_clock(struct ledger *ledger, uint64_t time_ns);
void ledger_observe(struct ledger *ledger, struct observer observer);

/* Tells the observer of a live heap block that a scan has found lost. */
void ledger_tell_lost(struct ledger *ledger, uint64_t address);

/* For the types of Python's objects; see heap/objects.h. */
any_block_list ledger_choose_specimens(struct ledger *ledger, uint32_t *cursor, size_t limit);
void ledger_note_type(struct ledger *ledger, const struct any_block *block, const char *type);

/* A hint that an event for this address is on its way. Returns false if it is of no use. */
bool ledger_prefetch(const struct ledger *ledger, uint64_t address);

struct ledger_summary ledger_summarize(const struct ledger *ledger, uint64_t time_ns);

/* `consume` frees what no other ledger shares of the block table, for when no event will follow. */
struct ledger_contents ledger_list_contents(struct ledger *ledger, bool consume, bool with_pools);
/* The same without any block. */
struct ledger_contents ledger_list_beyond_heap(const struct ledger *ledger);
struct heap_state ledger_heap_state(const struct ledger *ledger);

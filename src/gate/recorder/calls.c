/*
 * A free is recorded as it is entered and an allocation as it returns, so the order of the records
 * never has two owners of one address. realloc and mremap are recorded at both.
 */
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/ptrace.h>

#include "gate/recorder/clearing.h"
#include "gate/recorder/open_calls.h"
#include "gate/recorder/recorder.h"
#include "gate/recorder/reports.h"
#include "gate/recorder/timing.h"

enum {
    EXIT_PATIENCE = 7, /* in waits, which makes about 100 ms */
};

/* Sized delete, for one, jumps on to free. Both are diverted, and free then sees the same call. */
ALWAYS_INLINE bool repeats_free(struct lane *lane, uint64_t pointer, uint64_t from,
                                const struct spliced_site *site)
{
    if (SELDOM(lane->freed_pointer == pointer && lane->freed_from == from)) {
        if (lane->freed_by != site)
            return true;
        if ((site->traits & SPLICED_MAY_REENTER) && !lane->has_reentered)
            return lane->has_reentered = true;
    }
    lane->freed_pointer = pointer;
    lane->freed_from = from;
    lane->freed_by = site;
    return false;
}

ALWAYS_INLINE uint16_t usual_flags(struct lane *lane, unsigned type)
{
    uint16_t flags = awaited_flag(lane, type);

    if (SELDOM(lane->has_lost_return | lane->has_dropped_call)) {
        flags |= (lane->has_lost_return ? WIRE_AFTER_UNSEEN : 0) |
                 (lane->has_dropped_call ? RECORD_AFTER_DROP : 0);
        lane->has_lost_return = lane->has_dropped_call = false;
    }
    return flags;
}

/* For a call that gives up `pointer`. */
ALWAYS_INLINE struct receipt send_release(struct lane *lane, const uint64_t *words,
                                          const struct spliced_site *site, enum wire_action action,
                                          uint16_t flags)
{
    struct unwind_position caller = site_caller(words, site);
    struct record header = {.address = words[site->pointer],
                            .type = action == WIRE_RELEASE ? WIRE_FREED
                                    : action == WIRE_UNMAP ? WIRE_UNMAPPED
                                    : action == WIRE_REMAP ? WIRE_REMAP_BEGUN
                                                           : WIRE_REALLOC_BEGUN};
    bool needs_stack = action < WIRE_MAP || (action == WIRE_REMAP && !(flags & WIRE_FOR_ALLOCATOR));
    uint64_t order = 0;

    if (action == WIRE_RELEASE)
        header.size = site_value(words, site->arguments[WIRE_SIZED_DELETE_ARGUMENT], 0);
    if (action == WIRE_UNMAP && site->size == SPLICED_NOWHERE)
        header.type = WIRE_DETACHED;
    else if (action >= WIRE_MAP)
        header.size = words[site->arguments[1]];
    else if (repeats_free(lane, header.address, caller.pc, site) ||
             (site->traits & SPLICED_IS_LENIENT) || SELDOM(lane_is_spare(lane)))
        flags |= WIRE_MAY_REPEAT;
    header.flags = flags | usual_flags(lane, header.type);
    if (stacks_send_call(lane, needs_stack ? &caller : NULL, &header, &order) &&
        SELDOM(header.flags & WIRE_AWAITED))
        return site_receipt(lane, order, words, site);
    return (struct receipt){0};
}

/* Two tasks can share a thread pointer, and so a lane, but not while they use the heap. */
ALWAYS_INLINE struct awaited_call *claim_entry(struct lane *lane, uint64_t *slot,
                                               enum wire_action action)
{
    struct awaited_call *call = &awaited_calls[lane->number % BUFFER_LANES];

    /* The kernel would forget the true return address if the function jumped on to another. */
    if (SELDOM(*slot % ARCH_MIN_PAGE_BYTES == 0) && system_is_return_probe(lane->room, *slot))
        return NULL;
    if (SELDOM(action >= WIRE_MAP || lane_is_spare(lane) || LOAD(call->return_address) ||
               arch_has_shadow_stack()))
        return awaited_claim(slot, lane->number);
    call->return_address = *slot;
    call->slot = slot;
    return call;
}

COLD static void describe_mapping_call(const struct room *room, struct awaited_call *call,
                                       const uint64_t *words, const struct spliced_site *site)
{
    uint64_t first = site_value(words, site->arguments[0], 0);

    call->map_flags = (uint32_t)site_value(words, site->arguments[WIRE_MAP_FLAGS_ARGUMENT], 0);
    if (call->action != WIRE_MAP)
        return;
    if (site->size == SPLICED_NOWHERE) {
        call->size = system_segment_size(room, first);
        call->flags |= WIRE_SHARED;
        return;
    }
    call->flags |= wire_flags_of_mmap(
        first, site_value(words, site->arguments[WIRE_PROTECTION_ARGUMENT], 0), call->map_flags);
    if (wire_may_be_shared(call->map_flags) &&
        system_is_memory_file(
            room, site_value(words, site->arguments[WIRE_DESCRIPTOR_ARGUMENT], UINT64_MAX)))
        call->flags |= WIRE_SHARED;
}

/* The caller replaces the return address, once it has no more use for the true one. */
ALWAYS_INLINE struct awaited_call *open_call(struct lane *lane, uint64_t *words,
                                             const struct spliced_site *site,
                                             enum wire_action action, uint16_t flags)
{
    struct awaited_call *call = claim_entry(lane, &words[site->return_address], action);

    if (SELDOM(!call)) {
        lane_count_drop(lane->room);
        lane->has_dropped_call = true;
        return NULL;
    }
    if (ARCH_SEEKS_RETURNS)
        call->frame_pointer = arch_frame_pointer(site_caller(words, site));
    call->pointer = (void *)site_value(words, site->pointer, 0);
    call->size = site_value(words, site->size, 0) * site_value(words, site->count, 1);
    call->action = action == WIRE_REALLOCATE && !call->pointer ? WIRE_ALLOCATE : action;
    call->epoch = lane->epoch;
    call->flags = flags;
    if (SELDOM(lane->room->settings.clears))
        call->kept_bytes = clearing_measure(site, call->action, call->pointer);
    if (SELDOM(action >= WIRE_MAP))
        describe_mapping_call(lane->room, call, words, site);
    open_calls_add(lane, call);
    return call;
}

/* It gives the lane back. */
ALWAYS_INLINE void enter_function(struct lane *lane, uint64_t *words,
                                  const struct spliced_site *site, enum wire_action action)
{
    uint64_t *slot = &words[site->return_address];
    uint64_t pointer = site_value(words, site->pointer, 0);
    enum nesting nesting =
        SELDOM(lane->open_count)
            ? open_calls_find_nesting(lane, slot, arch_frame_pointer(site_caller(words, site)),
                                      action)
            : OUTERMOST;
    uint16_t flags = (nesting == SERVES_HEAP ? WIRE_FOR_ALLOCATOR : 0) |
                     (site->traits & SPLICED_IS_CUSTOM ? RECORD_OF_CUSTOM : 0) |
                     site->detail << RECORD_ALLOCATOR_SHIFT;
    struct awaited_call *call = NULL;
    struct receipt receipt = {0};

    /* Given a buffer, a function that makes a string fills that and allocates nothing. */
    if (USUALLY(nesting != INNER && *slot - (uint64_t)spliced_start >= SPLICED_HOOKS_OFFSET &&
                !(action == WIRE_ALLOCATE_STRING && pointer))) {
        if (pointer && action >= WIRE_REALLOCATE)
            receipt = send_release(lane, words, site, action, flags);
        if (wire_action_has_result(action))
            call = open_call(lane, words, site, action, flags);
    }
    /* A signal handler's call must find the entry still open. */
    if (call)
        *slot = awaited_return_of(call);
    lane_give_back(lane);
    if (SELDOM(receipt.served)) {
        if (call)
            *slot = call->return_address;
        writer_await(receipt, 0);
        if (call)
            *slot = awaited_return_of(call);
    }
}

/* The stand-in's own calls count as inner ones, since this call is open meanwhile. */
static bool enter_operator(struct lane *lane, uint64_t *words, const struct spliced_site *site)
{
    uint64_t *slot = &words[site->return_address];
    uint64_t before = *slot;
    size_t size;

    if (__builtin_mul_overflow(site_value(words, site->size, 0), site_value(words, site->count, 1),
                               &size)) {
        lane_give_back(lane);
        return false;
    }
    enter_function(lane, words, site, WIRE_NEW);
    if (*slot == before)
        return false;

    void *block = site_call_stand_in(words, site, size);
    if (block) {
        words[ARCH_WORD_RESULT] = (uint64_t)block;
        return true;
    }

    /* The function itself runs now, and a handler may yet find it a block. */
    struct awaited_call *call = awaited_at(*slot);
    *slot = before;
    awaited_release(call);
    if ((lane = lane_take(words))) {
        lane->has_lost_return = true;
        lane_give_back(lane);
    }
    return false;
}

/* It gives the lane back. */
COLD static void enter_other(struct lane *lane, uint64_t *words, const struct spliced_site *site)
{
    struct receipt receipt = {0};

    if (site->action == SPLICED_CLIENT_REQUEST)
        reports_client_request(lane, words, site);
    else
        receipt = site->action == WIRE_ANNOTATE ? reports_annotation(lane, words, site)
                  : site->action == WIRE_LOADER ? reports_libraries(lane, site)
                                                : reports_milestone(lane, words, site);
    lane_give_back(lane);
    if (receipt.served)
        writer_await(receipt, site->action == WIRE_MILESTONE && site->detail == WIRE_LAST_CALL
                                  ? EXIT_PATIENCE
                                  : 0);
}

/* A process without privileges must give up gaining any before it can take on a filter. */
COLD static void note_confinement(int option)
{
    struct room *room = LOAD(recorder_room);

    if (!room || (option != PR_SET_SECCOMP && option != PR_SET_NO_NEW_PRIVS) ||
        system_is_borrower(room))
        return;
    if (LOAD(recorder_epoch)) {
        STORE(room_buffer(room)->is_confined, true);
        system_ring(room);
    }
    room->settings.is_confined = true;
}

/* Each action that is common gets its own copy of this, in which it is a constant. */
ALWAYS_INLINE unsigned enter(uint64_t *words, const struct spliced_site *site,
                             enum wire_action action)
{
    struct lane *lane = lane_take(words);

    if (SELDOM(!lane)) {
        if (action == WIRE_ANNOTATE)
            system_lower_if_unread((uint16_t *)site->stand_in);
        return 0;
    }

    uint64_t start_ns = timing_begin(lane);
    struct room *room = lane->room;
    bool is_done = false;
    if (action >= WIRE_MILESTONE)
        enter_other(lane, words, site);
    else if (action == WIRE_NEW)
        is_done = enter_operator(lane, words, site);
    else
        enter_function(lane, words, site, action);
    if (SELDOM(start_ns))
        timing_end(room, start_ns);
    return (is_done ? SPLICED_IS_DONE : 0) | (room->settings.clears ? SPLICED_WIPES : 0);
}

APART static unsigned enter_allocation(uint64_t *words, const struct spliced_site *site)
{
    return enter(words, site, WIRE_ALLOCATE);
}

APART static unsigned enter_release(uint64_t *words, const struct spliced_site *site)
{
    return enter(words, site, WIRE_RELEASE);
}

/* A request is an array on the stack. Those that are not about pools cost no lane. */
static bool is_pool_request(const uint64_t *words)
{
    const uint64_t *request = (const uint64_t *)words[ARCH_WORD_CLIENT_REQUEST];

    return request > words && *request >= CLIENT_MALLOCLIKE_BLOCK &&
           *request <= CLIENT_RESIZEINPLACE_BLOCK;
}

APART static unsigned enter_any(uint64_t *words, const struct spliced_site *site)
{
    if (site->action == SPLICED_CLIENT_REQUEST && !is_pool_request(words))
        return 0;
    if (site->action != SPLICED_CONFINE)
        return enter(words, site, site->action);
    note_confinement((int)words[site->arguments[0]]);
    return 0;
}

unsigned recorder_enter(uint64_t *words, const struct spliced_site *site)
{
    return site->action == WIRE_ALLOCATE  ? enter_allocation(words, site)
           : site->action == WIRE_RELEASE ? enter_release(words, site)
                                          : enter_any(words, site);
}

/* Returns false if there is nothing to tell. */
ALWAYS_INLINE bool describe_other_result(const struct awaited_call *call, struct record *header)
{
    const uint64_t result = header->address;

    switch (call->action) {
    case WIRE_ALLOCATE_OUT:
        header->address = (uint32_t)result ? 0 : *(const uint64_t *)call->pointer;
        return header->address != 0;
    case WIRE_ALLOCATE_STRING:
        header->size = result ? size_of_string((const char *)result) : 0;
        return result != 0;
    case WIRE_RESIZE_IN_PLACE:
        header->type = WIRE_REALLOC_ENDED;
        header->address = result >= call->size ? (uint64_t)call->pointer : 0;
        return true;
    case WIRE_MAP:
        header->type = (call->map_flags & MAP_ANONYMOUS) || (call->flags & WIRE_SHARED)
                           ? WIRE_MAPPED
                           : WIRE_UNMAPPED;
        header->flags |= header->type == WIRE_UNMAPPED ? WIRE_REPLACED : 0;
        return result != UINT64_MAX;
    case WIRE_REMAP:
        header->type = WIRE_REMAP_ENDED;
        header->flags |= call->map_flags & MREMAP_DONTUNMAP ? RECORD_KEEPS_SOURCE : 0;
        return true;
    case WIRE_MOVE_BREAK:
        header->type = WIRE_BREAK_MOVED;
        return result != UINT64_MAX && call->size;
    default:
        header->type = RECORD_PTRACE_FAILED;
        return result == UINT64_MAX &&
               ((uint32_t)call->size == PTRACE_TRACEME || (uint32_t)call->size == PTRACE_ATTACH ||
                (uint32_t)call->size == PTRACE_SEIZE);
    }
}

ALWAYS_INLINE bool describe_result(const struct awaited_call *call, bool is_plain,
                                   struct record *header)
{
    if (is_plain)
        return header->address != 0;
    if (call->action == WIRE_REALLOCATE) {
        header->type = WIRE_REALLOC_ENDED;
        return true;
    }

    return describe_other_result(call, header);
}

/* A plain call has returned its block. */
ALWAYS_INLINE unsigned leave(uint64_t *words, struct awaited_call *call, bool is_plain)
{
    struct lane *lane = lane_take(words);
    struct record header = {.type = WIRE_ALLOCATED,
                            .address = words[ARCH_WORD_RESULT],
                            .size = call->size,
                            .flags = call->flags};
    bool is_told = lane && call->epoch == lane->epoch && describe_result(call, is_plain, &header);
    bool is_of_heap = is_plain || call->action < WIRE_MAP;
    size_t kept_bytes = call->kept_bytes;
    struct receipt receipt = {0};
    uint64_t order = 0;

    words[ARCH_WORD_RETURN] = call->return_address;
    awaited_release(call);
    if (!lane)
        return 0;

    const bool clears = lane->room->settings.clears;
    uint64_t start_ns = timing_begin(lane);
    open_calls_remove(lane, call);
    /* A free may map an arena before it starts over. */
    if (is_of_heap)
        lane->freed_pointer = 0;
    if (is_told) {
        struct unwind_position caller = arch_caller_position(
            &words[ARCH_WORD_RETURN], words, arch_preserved_words[0], arch_preserved_words[1]);
        /* A spare lane knows of no outer call, so memtrace must tell an inner one by its stack. */
        bool needs_stack = header.type == WIRE_ALLOCATED ||
                           (header.type == WIRE_REALLOC_ENDED && lane_is_spare(lane)) ||
                           ((header.type == WIRE_MAPPED || header.type == WIRE_BREAK_MOVED) &&
                            !(header.flags & WIRE_FOR_ALLOCATOR));

        if (SELDOM(clears) && header.address && kept_bytes < header.size)
            clearing_wipe(lane->room, header.address + kept_bytes, header.size - kept_bytes);
        header.flags |= usual_flags(lane, header.type);
        if (stacks_send_call(lane, needs_stack ? &caller : NULL, &header, &order) &&
            SELDOM(header.flags & WIRE_AWAITED))
            receipt = writer_ask(lane, order, words, caller.pc + 1, caller.sp);
    }
    if (SELDOM(start_ns))
        timing_end(lane->room, start_ns);
    lane_give_back(lane);
    if (SELDOM(receipt.served))
        writer_await(receipt, 0);
    return clears ? SPLICED_WIPES : 0;
}

APART static unsigned leave_any(uint64_t *words, struct awaited_call *call)
{
    return leave(words, call, false);
}

unsigned recorder_leave(uint64_t *words, struct awaited_call *call)
{
    return USUALLY(call->action == WIRE_ALLOCATE || call->action == WIRE_NEW)
               ? leave(words, call, true)
               : leave_any(words, call);
}

/*
 * To see a call's result, the spliced gate puts one of spliced_returns in the place of its return
 * address. The function then runs on in its own frame, whatever arguments it has. That address is
 * all that leads back to the true one, so it does not matter on which stack or thread it returns.
 */
#pragma once

#include "arch/gate_support.h"
#include "wire/buffer.h"
#include "wire/spliced.h"

#pragma GCC visibility push(hidden)

struct awaited_call {
    uint64_t return_address; /* 0 while the entry is free */
    uint64_t *slot;          /* see arch/unwind.h */
    uint64_t frame_pointer;  /* of its caller; only the recorder sets it */
    void *pointer;
    size_t size;
    union {
        void *resized;     /* a sample that a realloc was given, or NULL */
        size_t kept_bytes; /* of a recorded realloc: what is not to be cleared */
    };
    uint32_t interval; /* at which the call was chosen, or 0 if it is no sample */
    uint32_t epoch;    /* in which the recorder has seen it begin, or 0 if it is the sampler's */
    uint32_t map_flags;
    uint16_t flags; /* for its records */
    uint8_t action;
    bool frees_resized; /* a result of NULL is then no failure */
} __attribute__((aligned(ARCH_AWAITED_BYTES)));

_Static_assert(sizeof(struct awaited_call) == ARCH_AWAITED_BYTES &&
                   offsetof(struct awaited_call, frame_pointer) == 16,
               "BPF reads the first three members");

/* Each lane of the recorder has the entry of its own number to itself. The others are for all. */
extern struct awaited_call awaited_calls[SPLICED_MAX_AWAITED];
/* An awaited call returns to the one of these that has its index. */
extern const uint64_t spliced_returns[SPLICED_MAX_AWAITED];
extern const char spliced_start[];

/*
 * Takes an entry, or returns NULL if none is free. A call that is left by longjmp keeps its entry,
 * unless something shows that it will not return.
 */
struct awaited_call *awaited_claim(uint64_t *slot, uint32_t hint);

/* The call that a return address stands for, or NULL if it is a true one. */
static inline struct awaited_call *awaited_at(uint64_t return_address)
{
    uint64_t index = (return_address - (uint64_t)spliced_returns) / sizeof(spliced_returns[0]);

    return index < SPLICED_MAX_AWAITED ? &awaited_calls[index] : NULL;
}

/* A tracer's BPF knows the address by the code there, which it can read only once that is paged in.
 */
static inline uint64_t awaited_return_of(const struct awaited_call *call)
{
    const volatile uint64_t *code = &spliced_returns[call - awaited_calls];

    (void)*code;
    return (uint64_t)code;
}

static inline void awaited_release(struct awaited_call *call)
{
    __atomic_store_n(&call->return_address, 0, __ATOMIC_RELEASE);
}

/* Whether the gate itself has made the call that is to return there. */
static inline bool awaited_is_stand_in(uint64_t return_address)
{
    return return_address - (uint64_t)spliced_start < SPLICED_HOOKS_OFFSET &&
           !awaited_at(return_address);
}

static inline uint64_t site_value(const uint64_t *words, uint16_t place, uint64_t otherwise)
{
    return place >= SPLICED_THE_SIZE ? otherwise : words[place];
}

/*
 * No unwinder knows the gate, so no exception may pass a call that it awaits. The stand-in does the
 * work of such a function. If that fails, the function itself runs, unseen, and may throw.
 */
static inline void *site_call_stand_in(const uint64_t *words, const struct spliced_site *site,
                                       size_t size)
{
    void *(*allocate)(uint64_t, uint64_t) = (void *(*)(uint64_t, uint64_t))site->stand_in;

    return allocate(site_value(words, site->stand_in_arguments[0], size),
                    site_value(words, site->stand_in_arguments[1], size));
}

static inline size_t size_of_string(const char *string)
{
    size_t size = 1;

    while (*string++)
        size++;
    return size;
}

#pragma GCC visibility pop

/* Puts the hooks and stubs of chosen diversions into the planned pages, and finds those that are
 * there. */
#pragma once

#include "object/diversion_plan.h"
#include "source/gate/stub_pages.h"

struct chosen_diversion {
    struct diversion diversion;
    const struct divertible *function;
    struct object *object;
    uint64_t bias;
};

struct stub_places {
    struct stub_pages *pages;
    uint64_t gate; /* where it starts, or 0 if it is not mapped yet */
};

/* The address of the stub that the hook leads to, or 0 if the hook is not there. */
uint64_t stub_places_behind(const struct stub_places *places, struct hook hook);
/*
 * Where the instruction at `address` of a file could have its landing, if that is chosen freely.
 * The results are the file's addresses too.
 */
address_list stub_places_offer(const struct stub_places *places, uint64_t bias, uint64_t address);
/* Whether that stub is the one that would be written now. */
bool stub_places_has(const struct stub_places *places, const struct chosen_diversion *chosen,
                     struct hook hook);

/* Keeps the stubs that are added later off its landings. */
void stub_places_reserve(const struct stub_places *places, const struct chosen_diversion *chosen);
/* These two return false if there is no room. The first puts the stub right after its hook. */
bool stub_places_add_in_line(const struct stub_places *places,
                             const struct chosen_diversion *chosen, struct hook hook);
bool stub_places_add_anywhere(const struct stub_places *places,
                              const struct chosen_diversion *chosen, struct hook hook);

static inline uint64_t chosen_instruction(const struct chosen_diversion *chosen)
{
    return chosen->bias + chosen->diversion.point->address;
}

static inline struct hook chosen_hook(const struct chosen_diversion *chosen, size_t index)
{
    return (struct hook){chosen_instruction(chosen) + chosen->diversion.offset,
                         chosen->bias + chosen->diversion.landings[index]};
}

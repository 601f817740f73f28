/* Profiles that are made up, to test what the views make of them. */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

#define MIB (UINT64_C(1) << 20)

/* An attached process. The pointer lasts until the next one is added. */
static inline struct profile_process *invent_process(struct profile *profile, uint32_t pid)
{
    struct profile_process process = {.facts = {.pid = pid, .comm = string_copy("app")}};

    vector_push(&process.facts.allocators, string_copy("glibc"));
    vector_push(&profile->processes, process);
    return vector_last(&profile->processes);
}

static inline struct profile *invent_profile(uint64_t seconds)
{
    struct profile *profile = profile_create();

    profile->duration_ns = seconds * SECOND_NS;
    invent_process(profile, 7);
    return profile;
}

/* Of the last process, with one block. The pointer lasts until the next one is added. */
static inline struct profile_site *invent_site(struct profile *profile, const char *function,
                                               enum storage storage, uint64_t bytes)
{
    struct profile_process *process = vector_last(&profile->processes);
    uint32_t frame = (uint32_t)profile->frames.count;
    struct profile_site site = {
        .stack = {arena_copy(&profile->arena, &frame, sizeof(frame)), 1, true},
        .storage = storage,
        .figures.tally = {.allocations = 1, .live_blocks = 1, .live_bytes = bytes},
    };

    vector_push(&profile->frames,
                (struct profile_frame){function, "app.c", frame + 1, .module = "/app/app"});
    vector_push(&process->sites, site);
    return vector_last(&process->sites);
}

/* A look at a glibc heap of 100 MiB. */
static inline struct resident invent_look(uint64_t seconds, uint64_t heap_free)
{
    return (struct resident){.is_known = true,
                             .knows_free = true,
                             .keeper = KEEPER_GLIBC,
                             .time_ns = seconds * SECOND_NS,
                             .total = 100 * MIB,
                             .heap = 100 * MIB,
                             .heap_free = heap_free,
                             .heap_releasable = heap_free};
}

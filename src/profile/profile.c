#include "profile/profile.h"

const char *const storage_names[STORAGE_COUNT] = {
    [STORAGE_MALLOC] = "malloc",
    [STORAGE_MAPPED] = "mapped",
};

const char *const finding_kind_names[FINDING_KIND_COUNT] = {
    [FINDING_DOUBLE_FREE] = "double_free",
    [FINDING_UNKNOWN_FREE] = "unknown_free",
    [FINDING_INTERIOR_FREE] = "interior_free",
    [FINDING_MISMATCHED_FREE] = "mismatched_free",
};

struct profile *profile_create(void)
{
    return memory_zeroed(1, sizeof(struct profile));
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    VECTOR_FOR_EACH(process, &profile->processes) {
        process_facts_free(&process->facts);
        vector_free(&process->sites);
        vector_free(&process->findings);
        vector_free(&process->timeline);
    }
    vector_free(&profile->processes);
    vector_free(&profile->frames);
    string_list_free(&profile->notes);
    interner_free(&profile->strings);
    arena_free(&profile->stack_frames);
    free(profile);
}

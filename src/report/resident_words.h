/* What the views say of resident memory. Strings are the caller's to free. */
#pragma once

#include "analysis/verdicts.h"
#include "base/units.h"

enum resident_share_kind {
    SHARE_HEAP_USED, /* or the whole heap, if its free part is unknown */
    SHARE_HEAP_FREE,
    SHARE_STACKS,
    SHARE_MAPPED,
    SHARE_SHARED,
    SHARE_FILES,
    SHARE_COUNT,
};

/* The known ones add up to the total. */
struct resident_share {
    const char *label;
    bool is_known;
    uint64_t bytes;
};

struct resident_share words_for_share(const struct resident *resident,
                                      enum resident_share_kind kind);
/* Its size, or "unknown". */
struct formatted words_for_share_size(const struct resident *resident,
                                      enum resident_share_kind kind);
/* "glibc, 3 arenas", or what else there is to add. It may be empty. */
char *words_for_share_detail(const struct resident *resident, enum resident_share_kind kind);
/* "478 MiB, +12.0 MiB since attaching; 1.0 MiB in swap; its cgroup allows 2.0 GiB", or less. */
char *words_for_resident_total(const struct profile_process *process);
/* "heap in use 477 MiB, heap free 128 KiB, ...", without the shares that are empty. */
char *words_for_shares(const struct resident *resident);

/* Why a group is growing or steady against the looks of its history, or NULL. */
const char *words_for_cause(enum growth_cause cause, bool is_growing);
/* Sentences on the growth of one process that no site explains. */
string_list words_for_siteless_growth(const struct profile_process *process, bool names_process);
/* Sentences on what is lost or growing, and is not in the totals of that name. */
string_list words_beyond_verdicts(const struct profile *profile, const struct verdicts *verdicts);

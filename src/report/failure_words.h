/* What the text report, SARIF and JUnit say of a failure. Strings are the caller's to free. */
#pragma once

#include "analysis/failures.h"
#include "report/words.h"

enum {
    FILED_COMMAND_BYTES = 400, /* in SARIF and JUnit */
    FILED_WARNINGS = 10,
    FILED_LARGE_LINES = 10, /* for a peak or for growth, in which any line may have a part */
};

/* How many of one condition's failures those two formats list. */
static inline size_t failures_count_filed(const failure_list *failures)
{
    return failures->count > FILED_LARGE_LINES && failures->items[0].condition >= CONDITION_PEAK
               ? FILED_LARGE_LINES
               : failures->count;
}

/* "leak", "possible-leak", "double-free" and so on. */
struct formatted words_for_failure_kind(const struct failure *failure);
/* "100 B lost in 2 blocks", or the title of a finding. */
char *words_for_failure(const struct failure *failure);
/* "name (pid 7): its command", with a long command cut. */
char *words_for_command(const struct process_facts *facts, size_t width);
/* "and in 3 more processes: a, b", or nothing. */
char *words_for_other_processes(const struct failure *failure);

/* Its stacks in order of time. The unused ones are NULL. */
void words_for_failure_stacks(const struct failure *failure,
                              struct labelled_stack stacks[FINDING_STACKS]);

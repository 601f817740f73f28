#include "capture/stragglers.h"

#include "base/clock.h"
#include "base/units.h"

enum {
    MAX_NAMED = 4
};

bool stragglers_are_all_that_is_left(const struct stragglers *stragglers,
                                     const struct roster *roster)
{
    return stragglers->command_pid && !roster_find(roster, stragglers->command_pid);
}

static char *describe(const struct roster *roster)
{
    number_list pids = roster_list_pids(roster);
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    fputs("the command has ended but its children run on: waiting for ", out);
    for (size_t i = 0; i < pids.count && i < MAX_NAMED; i++) {
        AUTO_FREE char *comm = proc_read_comm(pids.items[i]);

        fprintf(out, "%s%s (pid %u)", i ? ", " : "", comm ?: "?", pids.items[i]);
    }
    if (pids.count > MAX_NAMED)
        fprintf(out, " and %s more", format_count(pids.count - MAX_NAMED).text);
    fputs("; press Ctrl-C for the report, or use --no-wait", out);
    vector_free(&pids);
    return text_buffer_close(&buffer);
}

void stragglers_check(struct stragglers *stragglers, const struct roster *roster)
{
    if (stragglers->are_named || !roster_count(roster) ||
        !stragglers_are_all_that_is_left(stragglers, roster))
        return;
    stragglers->since_ns = stragglers->since_ns ?: clock_now_ns();
    stragglers->are_named = clock_now_ns() - stragglers->since_ns > SECOND_NS;
    if (stragglers->are_named)
        recording_notice(roster->recording, describe(roster));
}

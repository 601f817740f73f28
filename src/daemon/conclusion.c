#include "daemon/conclusion.h"

#include "report/words.h"

enum {
    NAMED_SITES = 3
};

static void say_sites(const struct daemon_options *options, const struct profile *profile,
                      const char *name, struct suspect *suspect)
{
    struct folding *folding = folding_create(profile, options->folding);
    struct ranking_request request = {profile, vector_last(&profile->processes), STORAGE_OWN,
                                      SORT_GROWTH, GROUP_LINE};
    struct ranking ranking = ranking_create(folding, &request);
    const char *about = profile->sample_interval ? "about " : "";

    for (size_t i = 0; i < ranking.groups.count && i < NAMED_SITES; i++) {
        const struct site_group *group = &ranking.groups.items[i];
        AUTO_FREE char *site = folding_describe_site(folding, &group->heaviest->stack);
        AUTO_FREE char *lost = string_format(", of which %s is lost",
                                             format_size(scan_leaked_bytes(&group->scan)).text);

        options->say("%s grows by %s%s/s at %s, which holds %s%s", name, about,
                     format_size(group->growth.bytes_per_second).text, site,
                     format_size(group->figures.tally.live_bytes).text,
                     profile_process_knows_lost(request.process) ? lost : "");
        if (i == 0 && suspect)
            *suspect = (struct suspect){string_copy(site), group->growth.bytes_per_second};
    }
    if (!ranking.groups.count) {
        ranking_free(&ranking);
        request.key = SORT_LIVE;
        ranking = ranking_create(folding, &request);

        AUTO_FREE char *site =
            ranking.groups.count
                ? folding_describe_site(folding, &ranking.groups.items[0].heaviest->stack)
                : NULL;

        if (site)
            options->say(
                "%s has no site that is known to keep growing; the largest is %s, with %s%s", name,
                site, about, format_size(ranking.groups.items[0].weight).text);
        else
            options->say("%s holds nothing that was traced", name);
    }
    ranking_free(&ranking);
    folding_destroy(folding);
}

static char *describe(const struct process_facts *facts)
{
    const char *owner = process_owner(facts);

    return string_format("%s (pid %u%s%s)", facts->comm, facts->pid, owner ? ", " : "",
                         owner ?: "");
}

bool conclusion_publish(const struct daemon_options *options, const struct profile *profile,
                        struct suspect *suspect)
{
    struct error error;

    if (!profile || !profile->processes.count)
        return false;

    const struct profile_process *process = vector_last(&profile->processes);
    const struct process_facts *facts = &process->facts;
    AUTO_FREE char *name = describe(facts);
    AUTO_FREE char *path = dump_folder_write(options->folder, profile, &error);

    if (suspect)
        *suspect = (struct suspect){0};
    if (facts->ending != ENDING_NONE)
        options->say("%s has ended: %s", name, words_for_ending(facts).text);
    if (process->figures.dropped_events)
        options->say("%s: events were dropped, so its figures are uncertain", name);
    VECTOR_FOR_EACH(note, &facts->notes)
        options->say("%s: %s", name, *note);
    say_sites(options, profile, name, suspect);
    options->say("%s%s", path ? "wrote " : "", path ?: error.message);
    return true;
}

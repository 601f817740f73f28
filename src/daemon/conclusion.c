#include "daemon/conclusion.h"

#include "report/advice.h"
#include "report/resident_words.h"
#include "report/words.h"

enum {
    NAMED_SITES = 3
};

struct verdict {
    const struct daemon_options *options;
    const struct profile *profile;
    const struct profile_process *process;
    const char *name; /* of the process */
    struct folding *folding;
};

static struct ranking rank(const struct verdict *verdict, enum sort_key key)
{
    return ranking_create(verdict->folding,
                          &(struct ranking_request){verdict->profile, verdict->process, STORAGE_OWN,
                                                    key, GROUP_LINE});
}

static bool is_of_touches(const struct site_group *group)
{
    return group->heaviest->storage == STORAGE_TOUCHED;
}

static char *describe_site(const struct verdict *verdict, const struct site_group *group)
{
    AUTO_FREE char *site = folding_describe_site(verdict->folding, &group->heaviest->stack);

    return string_format("%s%s", is_of_touches(group) ? "memory first touched by " : "", site);
}

/* Mappings are counted exactly, even in a sampled trace. */
static const char *about(const struct verdict *verdict, const struct site_group *group)
{
    return is_of_touches(group) ||
                   (verdict->profile->sample_interval && profile_site_is_of_heap(group->heaviest))
               ? "about "
               : "";
}

static char *describe_holding(const struct verdict *verdict, const struct site_group *group)
{
    enum storage storage = group->heaviest->storage;
    AUTO_FREE char *part = NULL;

    if (site_group_is_hollow(group))
        part = string_format(", of which %s is resident",
                             format_size(site_group_resident(group)).text);
    else if (group->is_blame_in_doubt)
        part = string_copy(", of a type that another line may have taken over unseen");
    else if (storage == STORAGE_MALLOC && profile_process_knows_lost(verdict->process))
        part = string_format(", of which %s is lost",
                             format_size(scan_leaked_bytes(&group->scan)).text);
    return string_format("%s%s%s", format_size(group->figures.tally.live_bytes).text,
                         storage == STORAGE_SHARED        ? " of shared memory"
                         : group->heaviest->is_of_objects ? " of Python's objects"
                                                          : "",
                         part ?: "");
}

/* Returns whether any site grows. */
static bool say_growing_sites(const struct verdict *verdict, struct suspect *suspect)
{
    struct ranking ranking = rank(verdict, SORT_GROWTH);
    bool has_any = ranking.groups.count > 0;

    for (size_t i = 0; i < ranking.groups.count && i < NAMED_SITES; i++) {
        const struct site_group *group = &ranking.groups.items[i];
        AUTO_FREE char *site = describe_site(verdict, group);
        AUTO_FREE char *holding = describe_holding(verdict, group);

        verdict->options->say(
            "%s grows by %s%s/s %s %s, which %s %s", verdict->name, about(verdict, group),
            format_size(group->growth.bytes_per_second).text, is_of_touches(group) ? "in" : "at",
            site, is_of_touches(group) ? "comes to about" : "holds", holding);
        if (i == 0 && suspect)
            *suspect = (struct suspect){string_copy(site), group->growth.bytes_per_second};
    }
    ranking_free(&ranking);
    return has_any;
}

/* Untouched mappings are large, but take no memory. */
static void say_largest_site(const struct verdict *verdict)
{
    struct ranking ranking = rank(verdict, SORT_LIVE);
    const struct site_group *largest = NULL;

    VECTOR_FOR_EACH(group, &ranking.groups) {
        if (!largest || site_group_resident(group) > site_group_resident(largest))
            largest = group;
    }
    if (largest) {
        AUTO_FREE char *site = describe_site(verdict, largest);
        AUTO_FREE char *holding = describe_holding(verdict, largest);

        verdict->options->say(
            "%s has no site that is known to keep growing; the largest is %s, with %s%s",
            verdict->name, site, about(verdict, largest), holding);
    } else {
        verdict->options->say("%s holds nothing that was traced", verdict->name);
    }
    ranking_free(&ranking);
}

static void say_verdict(const struct daemon_options *options, const struct profile *profile,
                        const char *name, struct suspect *suspect)
{
    struct verdict verdict = {options, profile, vector_last(&profile->processes), name,
                              folding_create(profile, options->folding)};
    string_list siteless = words_for_siteless_growth(verdict.process, false);
    string_list advice = advice_for(verdict.process);

    if (!say_growing_sites(&verdict, suspect) && !siteless.count)
        say_largest_site(&verdict);
    VECTOR_FOR_EACH(sentence, &siteless)
        options->say("%s: %s", name, *sentence);
    if (advice.count)
        options->say("%s: %s", name, advice.items[0]);
    string_list_free(&siteless);
    string_list_free(&advice);
    folding_destroy(verdict.folding);
}

static char *describe(const struct process_facts *facts)
{
    const char *owner = process_owner(facts);

    return string_format("%s (pid %u%s%s)", facts->comm, facts->pid, owner ? ", " : "",
                         owner ?: "");
}

void conclusion_say(const struct daemon_options *options, const struct profile *profile,
                    struct suspect *suspect)
{
    const struct profile_process *process = vector_last(&profile->processes);
    const struct process_facts *facts = &process->facts;
    AUTO_FREE char *name = describe(facts);

    if (suspect)
        *suspect = (struct suspect){0};
    if (facts->ending != ENDING_NONE)
        options->say("%s has ended: %s", name, words_for_ending(facts).text);
    if (process->figures.dropped_events)
        options->say("%s: events were dropped, so its figures are uncertain", name);
    VECTOR_FOR_EACH(note, &facts->notes)
        options->say("%s: %s", name, *note);
    say_verdict(options, profile, name, suspect);
}

bool conclusion_publish(const struct daemon_options *options, const struct profile *profile,
                        struct suspect *suspect)
{
    struct error error;

    if (!profile || !profile->processes.count)
        return false;

    AUTO_FREE char *path = dump_folder_write(options->folder, profile, &error);

    conclusion_say(options, profile, suspect);
    options->say("%s%s", path ? "wrote " : "", path ?: error.message);
    return true;
}

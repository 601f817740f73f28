#include "analysis/programs.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"

enum {
    MAX_NAMED = 8
};

/* A dump may be read in another folder than it was made in, and a path may be from either. */
static struct program_names names_of(const struct profile *profile,
                                     const struct profile_process *process, const char *here)
{
    const struct process_facts *facts = &process->facts;

    return (struct program_names){facts->executable,
                                  facts->command.count ? facts->command.items[0] : facts->comm,
                                  {profile->folder, here}};
}

struct heap_step {
    uint64_t time_ns;
    int64_t change;
};

static int compare_steps(const void *left, const void *right)
{
    const struct heap_step *a = left;
    const struct heap_step *b = right;

    return ORDER(a->time_ns, b->time_ns) ?: ORDER(a->change, b->change);
}

/* The timelines are coarser than the events, so this is exact only if no two heaps coexisted. */
static uint64_t find_joint_peak(const struct profile *profile)
{
    VECTOR(struct heap_step) steps = {0};
    uint64_t peak = 0;
    uint64_t sum = 0;

    VECTOR_FOR_EACH(process, &profile->processes) {
        uint64_t before = 0;

        VECTOR_FOR_EACH(point, &process->timeline) {
            vector_push(&steps, (struct heap_step){point->time_ns,
                                                   (int64_t)(timeline_point_heap(point) - before)});
            before = timeline_point_heap(point);
        }
        if (before && process->facts.ending != ENDING_NONE)
            vector_push(&steps, (struct heap_step){vector_last(&process->timeline)->time_ns,
                                                   -(int64_t)before});
        peak = MAX(peak, process->figures.totals[STORAGE_MALLOC].peak_bytes);
    }
    vector_sort(&steps, compare_steps);
    VECTOR_FOR_EACH(step, &steps) {
        sum += (uint64_t)step->change;
        if ((int64_t)sum > 0)
            peak = MAX(peak, sum);
    }
    vector_free(&steps);
    return peak;
}

static void drop_unchosen(const struct program_choice *choice, struct profile *profile,
                          const char *here)
{
    size_t count = profile->processes.count;
    size_t kept = 0;

    VECTOR_FOR_EACH(process, &profile->processes) {
        struct program_names names = names_of(profile, process, here);

        if (program_choice_takes(choice, &names)) {
            profile->processes.items[kept++] = *process;
            continue;
        }
        if (profile->unchosen.count < MAX_UNCHOSEN_PROGRAMS)
            string_list_add_once(&profile->unchosen, names.executable ?: names.started_as);
        profile_process_free(process);
    }
    profile->processes.count = kept;
    if (kept < count)
        profile->peak_bytes = MIN(profile->peak_bytes, find_joint_peak(profile));
}

static bool matches_some_process(const char *pattern, const struct profile *profile,
                                 const char *here)
{
    VECTOR_FOR_EACH(process, &profile->processes) {
        struct program_names names = names_of(profile, process, here);

        if (program_matches(pattern, &names))
            return true;
    }
    return false;
}

static void note_mismatch(struct profile *profile, const char *subject)
{
    AUTO_FREE char *others = programs_describe_unchosen(profile);
    AUTO_FREE char *note =
        string_format("%s%s%s", subject, *others ? "; the others were " : "", others);

    string_list_add_once(&profile->notes, note);
    profile->lacks_chosen = true;
}

void programs_apply(const struct program_choice *choice, struct profile *profile)
{
    if (!program_choice_is_made(choice))
        return;

    AUTO_FREE char *here = getcwd(NULL, 0);

    drop_unchosen(choice, profile, here);
    VECTOR_FOR_EACH(pattern, &choice->only) {
        if (matches_some_process(*pattern, profile, here))
            continue;

        AUTO_FREE char *subject = string_format("--only '%s' has matched no program", *pattern);

        note_mismatch(profile, subject);
    }
    if (!profile->lacks_chosen && !profile->processes.count)
        note_mismatch(profile, "--skip has left no program");
}

bool programs_is_of_system(const struct profile_process *process)
{
    return process->facts.executable && path_is_of_system(process->facts.executable);
}

/* The longest folder that holds all of the user's programs, with its last slash, or NULL. */
static char *find_common_folder(const struct profile *profile)
{
    char *common = NULL;

    VECTOR_FOR_EACH(process, &profile->processes) {
        const char *path = process->facts.executable;
        size_t length = 0;

        if (!path || path[0] != '/' || programs_is_of_system(process))
            continue;
        common = common ?: string_copy(path);
        while (common[length] && common[length] == path[length])
            length++;
        common[length] = '\0';
        strrchr(common, '/')[1] = '\0';
    }
    return common;
}

static void print_quoted(FILE *out, const char *option, const char *literal, const char *ending)
{
    fprintf(out, "%s%s '", ftell(out) ? " " : "", option);
    for (const char *at = literal; *at; at++) {
        if (*at == '\'')
            fputs("'\\''", out);
        else
            fprintf(out, "%s%c", strchr("*?[\\(", *at) ? "\\" : "", *at);
    }
    fprintf(out, "%s'", ending);
}

char *programs_suggest_option(const struct profile *profile)
{
    AUTO_FREE char *common = find_common_folder(profile);
    string_list others = {0};
    struct text_buffer buffer;
    bool holds_others = false;

    if (!common)
        return NULL;
    VECTOR_FOR_EACH(process, &profile->processes) {
        const char *path = process->facts.executable;

        if (!programs_is_of_system(process))
            continue;

        AUTO_FREE char *folder = string_format("%.*s", (int)(path_basename(path) - path), path);

        holds_others |= text_starts_with(path, common);
        string_list_add_once(&others, folder);
    }

    FILE *out = text_buffer_open(&buffer);
    const char *below = profile->folder ? path_below(profile->folder, common) : NULL;

    for (size_t i = 0; holds_others && i < others.count; i++)
        print_quoted(out, "--skip", others.items[i], "*");
    if (!holds_others)
        print_quoted(out, "--only", !below ? common : *below ? below : "./", "*");
    string_list_free(&others);
    return text_buffer_close(&buffer);
}

char *programs_suggest_skipping(const string_list *names)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    VECTOR_FOR_EACH(name, names)
        print_quoted(out, "--skip", *name, "");
    return text_buffer_close(&buffer);
}

char *programs_describe_unchosen(const struct profile *profile)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    size_t named = 0;

    /* The user's own come first, since a pattern was most likely meant for one of those. */
    for (int of_system = false; of_system <= true; of_system++) {
        VECTOR_FOR_EACH(path, &profile->unchosen) {
            const char *below = profile->folder ? path_below(profile->folder, *path) : NULL;

            if (path_is_of_system(*path) == of_system && named < MAX_NAMED)
                fprintf(out, "%s%s", named++ ? ", " : "", of_system ? path_basename(*path) : below ?: *path);
        }
    }
    if (profile->unchosen.count > named)
        fprintf(out, " and %s%s more",
                profile->unchosen.count >= MAX_UNCHOSEN_PROGRAMS ? "at least " : "",
                format_count(profile->unchosen.count - named).text);
    return text_buffer_close(&buffer);
}

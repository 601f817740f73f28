#include "cli/name_advice.h"

#include "base/text.h"
#include "base/units.h"
#include "names/remedy.h"

enum {
    MAX_LINES = 3,
    MAX_MODULES = 8, /* that are looked up */
    MAX_PACKAGES = 2,
};

struct lack {
    const struct profile_frame *frame;
    struct remedy remedy;
    bool is_told;
};

typedef VECTOR(struct lack) lack_list;

/* What the lines so far mean for the ones that follow. */
struct advising {
    lack_list lacks;
    bool has_more_modules;
    bool needs_folder;
    bool needs_debug_root;
    bool names_dbgsym;
};

static void find_lacks(struct advising *advising, const struct name_advice *advice,
                       const struct profile *profile, const frame_indexes *printed)
{
    VECTOR_FOR_EACH(index, printed) {
        const struct profile_frame *frame = &profile->frames.items[*index];
        bool is_known = false;

        VECTOR_FOR_EACH(lack, &advising->lacks)
            is_known |= lack->frame->build_id == frame->build_id &&
                        (frame->build_id || lack->frame->module == frame->module);
        if (is_known)
            continue;
        if (advising->lacks.count == MAX_MODULES) {
            advising->has_more_modules = true;
            return;
        }

        struct remedy remedy = remedy_find(profile, frame, advice->sources);
        vector_push(&advising->lacks, (struct lack){frame, remedy, remedy.kind == REMEDY_NONE});
    }
}

/* One command installs the packages of the modules from `first` on, as many as fit a line. */
static char *tell_packages(struct advising *advising, struct lack *first)
{
    const struct lack *end = advising->lacks.items + advising->lacks.count;
    string_list packages = {0};
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    size_t others = 0;

    for (struct lack *lack = first; lack < end; lack++) {
        const char *package = lack->remedy.debug_package;

        if (!package || (packages.count == MAX_PACKAGES && !string_list_has(&packages, package)))
            continue;
        string_list_add_once(&packages, package);
        advising->names_dbgsym |= lack->remedy.is_dbgsym;
        others += lack != first;
        lack->is_told = true;
    }
    fprintf(out, "in %s", path_basename(first->frame->module));
    if (others)
        fprintf(out, " and %s", format_counted(others, "more module").text);
    fputs("; run: sudo apt install", out);
    VECTOR_FOR_EACH(package, &packages)
        fprintf(out, " %s", *package);
    string_list_free(&packages);
    return text_buffer_close(&buffer);
}

static char *tell(struct advising *advising, struct lack *lack)
{
    const char *name = path_basename(lack->frame->module);
    AUTO_FREE char *origin =
        lack->remedy.origin ? string_format(" (from %s)", lack->remedy.origin) : NULL;

    lack->is_told = true;
    switch (lack->remedy.kind) {
    case REMEDY_INSTALLED:
        advising->needs_debug_root = true;
        return string_format("in %s; its debug file is installed here", name);
    case REMEDY_PACKAGE:
        advising->needs_debug_root = true;
        return tell_packages(advising, lack);
    case REMEDY_FILE:
        advising->needs_folder = true;
        return string_format(
            "in %s%s; put the unstripped or debug file with build id %s into FOLDER", name,
            origin ?: "", lack->frame->build_id);
    default:
        return string_format("in %s; it has no known build id, so trace it again, unstripped",
                             name);
    }
}

/* Writes the path as one word for a shell, or `stand_in` if a terminal could not show that. */
static void put_path(FILE *out, const char *path, const char *stand_in)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-.,/:@";
    AUTO_FREE char *printable = path ? text_printable(path) : NULL;

    if (!path || strcmp(printable, path) != 0) {
        fputs(stand_in, out);
        return;
    }

    const char *quote = path[strspn(path, plain)] ? "'" : "";
    fprintf(out, "%s%s", quote, *path == '-' ? "./" : "");
    for (; *path; path++) {
        if (*path == '\'')
            fputs("'\\''", out);
        else
            fputc(*path, out);
    }
    fputs(quote, out);
}

/* Any --debug-dir also brings in the machine's own debug folder. */
static char *tell_command(const struct advising *advising, const struct name_advice *advice)
{
    bool repeats = advice->repeats_sources && name_sources_are_given(advice->sources);
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    fputs("then add the names with: memtrace report ", out);
    put_path(out, advice->dump_path, "DUMP");
    for (size_t i = 0; repeats && i < advice->sources->paths.count; i++) {
        fputs(" --debug-dir ", out);
        put_path(out, advice->sources->paths.items[i], "FOLDER");
    }
    if (repeats && advice->sources->uses_server)
        fputs(" --debuginfod", out);
    if (advising->needs_folder || !repeats)
        fprintf(out, " --debug-dir %s", advising->needs_folder ? "FOLDER" : DEBUG_ROOT);
    return text_buffer_close(&buffer);
}

static void extend_last(string_list *lines, const char *more)
{
    char *longer = string_format("%s%s", *vector_last(lines), more);

    free(*vector_last(lines));
    *vector_last(lines) = longer;
}

static string_list advise(const void *context, const struct profile *profile,
                          const frame_indexes *printed)
{
    struct advising advising = {0};
    string_list lines = {0};

    find_lacks(&advising, context, profile, printed);
    VECTOR_FOR_EACH(lack, &advising.lacks) {
        if (!lack->is_told && lines.count < MAX_LINES - 1)
            vector_push(&lines, tell(&advising, lack));
        advising.has_more_modules |= !lack->is_told;
    }
    if (advising.names_dbgsym && lines.count < MAX_LINES - 1)
        vector_push(&lines, string_copy("(-dbgsym is a debug package's usual name, and needs the "
                                        "debug archive among apt's sources)"));
    if (advising.needs_folder || advising.needs_debug_root)
        vector_push(&lines, tell_command(&advising, context));
    if (advising.has_more_modules && (advising.needs_folder || advising.needs_debug_root))
        extend_last(&lines, "  # it lists the other modules");
    VECTOR_FOR_EACH(lack, &advising.lacks)
        remedy_free(&lack->remedy);
    vector_free(&advising.lacks);
    return lines;
}

struct text_options name_advice_enable(const struct name_advice *advice,
                                       const struct text_options *options)
{
    struct text_options copy = *options;

    copy.names = (struct name_adviser){advise, advice};
    return copy;
}

#include "cli/name_options.h"

#include "base/text.h"
#include "base/units.h"
#include "names/later_names.h"
#include "run/progress_line.h"

/* For the modules that were named, and again for those that were not. */
enum {
    MAX_LINES = 20
};

const struct argp_option name_option_table[] = {
    {NULL, 0, NULL, 0, "Names for stripped programs:", 7},
    {"debug-dir", KEY_DEBUG_DIR, "FOLDER", 0,
     "Also look here for debug files, by build id; may be repeated", 0},
    {"debuginfod", KEY_DEBUGINFOD, NULL, 0, "Fetch missing debug files from $DEBUGINFOD_URLS", 0},
    {0},
};

void name_options_handle(struct name_sources *sources, int key, const char *value)
{
    if (key == KEY_DEBUGINFOD)
        sources->uses_server = true;
    else
        string_list_add_once(&sources->paths, value);
}

bool name_options_search(struct name_sources *sources, struct error *error)
{
    string_list warnings = {0};
    struct progress_line line = {.has_thread = false};

    if (!sources->paths.count)
        return true;
    progress_line_start(&line);

    bool has_worked = name_sources_search(sources, &line.progress, &warnings, error);
    progress_line_stop(&line);
    if (!has_worked)
        return error_prefix(error, "--debug-dir: ");
    VECTOR_FOR_EACH(warning, &warnings)
        cli_say("%s", *warning);
    string_list_free(&warnings);
    return true;
}

static char *describe_gain(const struct module_naming *naming)
{
    AUTO_FREE char *rest = naming->bare ? string_format("; it has no name for %s",
                                                        format_counted(naming->bare, "frame").text)
                                        : NULL;

    return string_format("named %s of %s from %s%s%s", format_counted(naming->gained, "frame").text,
                         path_basename(naming->module), naming->file,
                         naming->has_lines ? "" : ", without lines", rest ?: "");
}

static char *describe_failure(const struct module_naming *naming)
{
    switch (naming->result) {
    case NAMING_READ:
        return string_format("%s has no more than the dump", naming->file);
    case NAMING_NO_BUILD_ID:
        return string_copy("the dump has no valid build id for it");
    case NAMING_STRIPPED_FILE:
        return string_format("only a stripped file with build id %s was found", naming->build_id);
    default:
        return string_format("no debug file with build id %s was found", naming->build_id);
    }
}

static void say_one(const char *dump_name, const struct module_naming *naming)
{
    AUTO_FREE char *words = naming->gained ? describe_gain(naming) : describe_failure(naming);

    if (naming->gained)
        cli_say("%s: %s", dump_name, words);
    else
        cli_say("%s: nothing added to %s: %s", dump_name, path_basename(naming->module), words);
    if (naming->refusal)
        cli_say("%s: %s", dump_name, naming->refusal);
}

static void say_all(const char *dump_name, const module_namings *namings, bool with_gain)
{
    size_t count = 0;
    size_t untried = 0;

    VECTOR_FOR_EACH(naming, namings) {
        if ((naming->gained > 0) != with_gain)
            continue;
        if (naming->result == NAMING_NOT_TRIED)
            untried++;
        else if (count++ < MAX_LINES)
            say_one(dump_name, naming);
    }
    if (count > MAX_LINES)
        cli_say("%s: %s %s", dump_name, with_gain ? "named frames of" : "nothing added to",
                format_counted(count - MAX_LINES, "more module").text);
    if (untried)
        cli_say("%s: left out %s, since only %s are looked up", dump_name,
                format_counted(untried, "module").text, format_count(LATER_NAMES_MAX_MODULES).text);
}

void name_options_apply(const struct name_sources *sources, const char *dump_name,
                        struct profile *profile, struct progress *progress)
{
    module_namings namings = later_names_add(profile, sources, progress);

    say_all(dump_name, &namings, true);
    say_all(dump_name, &namings, false);

    int cause = name_sources_take_failure(sources);
    if (cause)
        cli_say("--debuginfod could not ask a server: %s; check DEBUGINFOD_URLS", strerror(cause));
    if (!namings.count)
        cli_say("%s: no module lacks names", dump_name);
    vector_free(&namings);
}

#include "cli/reading.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/name_options.h"
#include "dump/dump.h"
#include "report/words.h"
#include "run/terminal.h"

/* Source lines are shown for this many users, since each takes a descriptor. */
enum {
    MAX_USERS = 256
};

enum option_key {
    KEY_FUNCTION = FIRST_COMMAND_KEY,
    KEY_MODULE,
    KEY_MIN_SIZE,
    KEY_MAX_SIZE,
    KEY_MIN_AGE,
    KEY_MAX_AGE,
    KEY_SITE,
    KEY_LABEL, /* and one more for each after the first */
};

static const struct argp_option option_table[] = {
    {NULL, 0, NULL, 0, "Output:", 1},
    {"format", 'f', "FORMAT", 0, FORMAT_NAMES " (default: by the ending of -o, or else text)", 0},
    {"output", 'o', "FILE", 0, "Write here and not to stdout; .gz compresses", 0},
    {"site", KEY_SITE, "N", 0, "Show one site of a report in full", 0},
    {NULL, 0, NULL, 0, "Keep only the sites:", 2},
    {"pid", 'p', "PID", 0, "Of this process", 0},
    {"function", KEY_FUNCTION, "PATTERN", 0, "With a matching function in their stack", 0},
    {"module", KEY_MODULE, "PATTERN", 0, "With a matching program or library in their stack", 0},
    {"pool", KEY_LABEL + LABEL_POOL, "PATTERN", 0, "Of a matching pool", 0},
    {"scope", KEY_LABEL + LABEL_SCOPE, "PATTERN", 0, "In a matching scope", 0},
    {"origin", KEY_LABEL + LABEL_ORIGIN, "PATTERN", 0, "Tagged with a matching origin", 0},
    {"type", KEY_LABEL + LABEL_TYPE, "PATTERN", 0, "Of a matching type", 0},
    {"min-size", KEY_MIN_SIZE, "SIZE", 0, "Whose average block is at least this large", 0},
    {"max-size", KEY_MAX_SIZE, "SIZE", 0, "Whose average block is at most this large", 0},
    {"min-age", KEY_MIN_AGE, "TIME", 0, "Whose average live block is at least this old", 0},
    {"max-age", KEY_MAX_AGE, "TIME", 0, "Whose average live block is at most this old", 0},
    {0},
};

static bool parse_number(const char *option, const char *text, uint32_t *number,
                         struct error *error)
{
    uint64_t value;

    if (!parse_count(text, UINT32_MAX, &value) || !value)
        return error_set(error, "%s '%s' is not a number from 1 up; the report lists them", option,
                         text);
    *number = (uint32_t)value;
    return true;
}

static bool parse_limit(int key, const char *text, struct filter *filter, struct error *error)
{
    const struct {
        const char *option;
        bool (*parse)(const char *text, uint64_t *value, struct error *error);
        uint64_t *value;
    } limits[] =
        {
            {"--min-size", parse_size, &filter->min_size},
            {"--max-size", parse_size, &filter->max_size},
            {"--min-age", parse_duration, &filter->min_age_ns},
            {"--max-age", parse_duration, &filter->max_age_ns},
        },
      *limit = &limits[key - KEY_MIN_SIZE];

    if (!limit->parse(text, limit->value, error))
        return error_prefix(error, "%s: ", limit->option);
    return *limit->value || key == KEY_MIN_SIZE || key == KEY_MIN_AGE ||
           error_set(error, "%s is zero; give more, or leave it out", limit->option);
}

static bool handle(void *context, int key, char *value,
                   struct argp_state *state __attribute__((unused)), struct error *error)
{
    struct reading *reading = context;

    if (view_options_has(key))
        return view_options_handle(&reading->view, key, value, error);
    switch (key) {
    case 'f':
        reading->format = format_named(value);
        return reading->format ||
               error_set(error, "there is no format '%s'; use " FORMAT_NAMES, value);
    case 'o':
        reading->output_path = value;
        return true;
    case 'p':
        return parse_number("-p", value, &reading->filter.pid, error);
    case KEY_DEBUG_DIR:
    case KEY_DEBUGINFOD:
        name_options_handle(&reading->names, key, value);
        return true;
    case KEY_SITE:
        return parse_number("--site", value, &reading->site, error);
    case KEY_FUNCTION:
    case KEY_MODULE:
        string_list_add_once(
            key == KEY_MODULE ? &reading->filter.modules : &reading->filter.functions, value);
        return true;
    case KEY_LABEL ... KEY_LABEL + LABEL_COUNT - 1:
        string_list_add_once(&reading->filter.labels[key - KEY_LABEL], value);
        return true;
    case ARGP_KEY_ARG:
        if (reading->given == reading->dump_count)
            return error_set(error, "'%s' is one file too many; write `%s %s`", value,
                             reading->command, reading->usage);
        reading->dumps[reading->given++].path = value;
        return true;
    default:
        return parse_limit(key, value, &reading->filter, error);
    }
}

bool reading_parse(struct reading *reading, int argc, char **argv, struct error *error)
{
    struct cli_parser parser = {reading->command,
                                reading->usage,
                                reading->description,
                                {option_table, name_option_table, view_option_table},
                                handle,
                                reading};

    reading->output_path = "-";
    if (!cli_parse(&parser, argc, argv, error))
        return false;
    if (reading->given < reading->dump_count)
        return error_set(error, "a dump is missing; write `%s %s`", reading->command,
                         reading->usage);
    if (reading->filter.labels[LABEL_POOL].count && !reading->view.has_storage)
        reading->view.text.storage = STORAGE_POOLS;
    reading->format = reading->format ?: format_for_path(reading->output_path);
    if (!reading->format) {
        cli_say("the ending of %s names no format, so it gets text; choose " FORMAT_NAMES
                " with --format",
                reading->output_path);
        reading->format = format_named("text");
    }
    terminal_fit(&reading->view.text, strcmp(reading->output_path, "-") == 0 ? STDOUT_FILENO : -1);
    return true;
}

typedef VECTOR(const struct file_view *) view_list;

/*
 * Whoever wrote a dump chose the paths in it, and so did whoever ran the target. Root reads them
 * with the rights of the one who is not root, and not at all if those are two other users.
 */
static const struct file_view *view_for(view_list *views, const struct process_facts *facts,
                                        const struct stat *dump)
{
    struct file_view wanted = {.uid = geteuid(), .gid = getegid()};
    bool as_target = facts->has_user && facts->uid;

    if (!wanted.uid && as_target && dump->st_uid && dump->st_uid != facts->uid)
        return NULL;
    if (!wanted.uid) {
        as_target &= !dump->st_uid;
        wanted.uid = as_target ? facts->uid : dump->st_uid;
        wanted.gid = as_target ? facts->gid : dump->st_gid;
    }
    VECTOR_FOR_EACH(known, views) {
        if ((*known)->uid == wanted.uid && (*known)->gid == wanted.gid)
            return *known;
    }
    if (views->count == MAX_USERS)
        return NULL;
    wanted.root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return vector_push(views, memory_copy(&wanted, sizeof(wanted)));
}

static const char *name_of(const struct loaded_dump *dump)
{
    return strcmp(dump->path, "-") ? dump->path : "stdin";
}

static bool is_among(const char *pattern, const void *context)
{
    const struct suppressions *given = context;

    return string_list_has(&given->patterns, pattern) ||
           (text_starts_with(pattern, FINDING_PATTERN_PREFIX) &&
            string_list_has(&given->finding_patterns, pattern + strlen(FINDING_PATTERN_PREFIX)));
}

/* A pattern that matched nothing in the trace may match now. If not, it is listed again. */
static void add_names(struct reading *reading, struct loaded_dump *dump)
{
    name_options_apply(&reading->names, name_of(dump), dump->profile, &reading->line.progress);
    string_list_remove_if(&dump->profile->unused_suppressions, is_among,
                          &reading->view.suppressions);
}

static bool load(struct reading *reading, struct loaded_dump *dump, struct error *error)
{
    AUTO_CLOSE int descriptor = strcmp(dump->path, "-") == 0
                                    ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                                    : open(dump->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;

    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return error_set(error, "%s; %s", strerror(errno),
                         errno == EACCES ? "ask its owner for a copy" : "give the name of a dump");
    if (output_replaces(reading->output, &status))
        return error_set(error, "-o would replace it; choose another name for the output");
    dump->is_file = S_ISREG(status.st_mode) && strcmp(dump->path, "-") != 0;
    dump->profile = dump_read(descriptor, &reading->line.progress, error);
    if (!dump->profile)
        return false;

    view_list views = {0};

    VECTOR_FOR_EACH(process, &dump->profile->processes)
        process->facts.files = file_view_share(view_for(&views, &process->facts, &status));
    VECTOR_FOR_EACH(view, &views)
        file_view_drop(*view);
    vector_free(&views);
    if (name_sources_are_given(&reading->names))
        add_names(reading, dump);
    programs_apply(&reading->view.programs, dump->profile);
    suppressions_apply(&reading->view.suppressions, dump->profile);
    return filter_apply(&reading->filter, dump->profile, error);
}

bool reading_load(struct reading *reading, struct error *error)
{
    reading->invoker = user_behind_sudo();
    reading->output = output_open(reading->output_path, reading->invoker, error);
    if (!reading->output)
        return false;
    if (reading->format->is_compressed && output_is_terminal(reading->output))
        return error_set(error, "%s is a binary format; add -o FILE", reading->format->name);
    if (reading->format->is_compressed)
        output_compress(reading->output);
    if (!name_sources_connect(&reading->names, error) ||
        !name_options_search(&reading->names, error))
        return false;
    progress_line_start(&reading->line);
    for (struct loaded_dump *dump = reading->dumps; dump < reading->dumps + reading->given;
         dump++) {
        if (!load(reading, dump, error))
            return error_prefix(error, "cannot read %s: ", name_of(dump));
    }
    return true;
}

static void say_warnings(const struct reading *reading)
{
    for (size_t i = 0; i < reading->given; i++) {
        string_list warnings = words_for_warnings(reading->dumps[i].profile, 4);

        VECTOR_FOR_EACH(warning, &warnings)
            cli_say("%s: %s", reading->dumps[i].path, *warning);
        string_list_free(&warnings);
    }
}

bool reading_write(struct reading *reading, output_writer *writer, const void *context,
                   struct error *error)
{
    bool to_file = !output_is_stream(reading->output);

    if (reading->format->is_bare)
        say_warnings(reading);
    progress_begin(to_file ? &reading->line.progress : NULL, "writing", 0);

    bool written = output_write(reading->output, writer, context, error);
    progress_end(&reading->line.progress);
    if (written && to_file && !reading->view.text.is_quiet)
        cli_say("wrote %s", reading->output_path);
    return written;
}

void reading_free(struct reading *reading)
{
    progress_line_stop(&reading->line);
    for (size_t i = 0; i < SIDE_COUNT; i++)
        profile_destroy(reading->dumps[i].profile);
    output_destroy(reading->output);
    user_destroy(reading->invoker);
    name_sources_free(&reading->names);
    filter_free(&reading->filter);
    view_options_free(&reading->view);
}

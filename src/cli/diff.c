/* memtrace diff OLD NEW */
#include "cli/reading.h"
#include "report/words.h"

struct comparison {
    const struct reading *reading;
    struct named_diff named;
};

static bool check_options(const struct reading *reading, struct error *error)
{
    if (!reading->format->write_diff)
        return error_set(error, "a diff cannot be written as %s; use text, json, html or folded",
                         reading->format->name);
    if (reading->view.text.grouping > GROUP_MODULE)
        return error_set(error, "a diff groups by line, function or module; for whole stacks, use "
                                "--format html or folded");
    return !reading->site || error_set(error, "--site applies to one dump; use `memtrace report`");
}

/* An inspection has no sites, which would read as memory that came or went. */
static bool check_traced(const struct reading *reading, struct error *error)
{
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        if (reading->dumps[side].profile->is_inspection)
            return error_set(error,
                             "%s is from `memtrace inspect`, and has no sites to compare; read it "
                             "with `memtrace report`",
                             reading->dumps[side].path);
    }
    return true;
}

/* A dump without a scan has no lost bytes, which would read as a leak that came or went. */
static bool check_scans(const struct reading *reading, struct error *error)
{
    for (size_t side = 0; side < SIDE_COUNT && reading->view.text.sort == SORT_LOST; side++) {
        const char *advice = "trace with --scan";
        bool is_known = false;

        VECTOR_FOR_EACH(process, &reading->dumps[side].profile->processes) {
            is_known |= profile_process_knows_lost(process);
            advice = process->scanned ? "events were dropped, so raise --ring-size"
                                      : process_scan_failure(&process->facts) ?: advice;
        }
        if (!is_known)
            return error_set(error, "%s has no scan that tells its lost bytes; %s",
                             reading->dumps[side].path, advice);
    }
    return true;
}

static void write_diff(FILE *out, const void *context)
{
    const struct comparison *comparison = context;

    if (comparison->reading->view.text.is_quiet &&
        comparison->reading->format == format_named("text"))
        return;
    comparison->reading->format->write_diff(out, &comparison->named,
                                            &comparison->reading->view.text);
}

/* Folded stacks and --fail-on growth each have one storage class. */
static void warn_of_left_out(const struct reading *reading, const diff_list *beside)
{
    bool has_gate = reading->view.text.conditions.is_wanted[CONDITION_GROWTH];

    VECTOR_FOR_EACH(diff, beside) {
        const char *storage = words_for_storage((*diff)->request.storage);

        if (reading->format->is_bare)
            cli_say("these stacks are of the heap; %s memory has changed too, and --storage %s "
                    "shows that",
                    storage, storage);
        if (has_gate && (*diff)->gained)
            cli_say("--fail-on growth judges the heap; %s memory has grown too, and --storage %s "
                    "judges that",
                    storage, storage);
    }
}

static int run(struct reading *reading, int argc, char **argv)
{
    const struct text_options *text = &reading->view.text;
    const struct loaded_dump *dumps = reading->dumps;
    string_list reasons = {0};
    struct error error;

    if (!reading_parse(reading, argc, argv, &error) || !check_options(reading, &error) ||
        !reading_load(reading, &error) || !check_traced(reading, &error) ||
        !check_scans(reading, &error))
        return cli_fail(&error);

    struct diff_request request = {{dumps[SIDE_OLD].profile, dumps[SIDE_NEW].profile},
                                   &text->folding,
                                   text->sort,
                                   text->storage,
                                   text->grouping};
    struct diff *diff = diff_create(&request);
    struct comparison comparison = {
        reading, {diff, {dumps[SIDE_OLD].path, dumps[SIDE_NEW].path}, diffs_beside_heap(&request)}};
    bool written = reading_write(reading, write_diff, &comparison, &error);

    if (written)
        warn_of_left_out(reading, &comparison.named.beside);
    diff_list_free(&comparison.named.beside);
    diff_destroy(diff);
    if (!written)
        return cli_fail(&error);
    return view_options_conclude(diff_check(&request, &text->conditions, &reasons), &reasons);
}

int diff_command(int argc, char **argv)
{
    struct reading reading = {
        .command = "memtrace diff",
        .usage = "OLD NEW",
        .description =
            "Show what grew and what shrank between two dumps, also of different builds."
            "\vThe formats are text, json, html and folded. --fail-on growth=SIZE judges "
            "the difference, and the other conditions judge NEW.",
        .dump_count = SIDE_COUNT,
    };
    int status = run(&reading, argc, argv);

    reading_free(&reading);
    return status;
}

/* Reads any bytes as a dump. What is accepted must survive every view, and read back the same. */
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "analysis/filter.h"
#include "analysis/programs.h"
#include "analysis/suppressions.h"
#include "base/text.h"
#include "dump/dump.h"
#include "report/activity_table.h"
#include "report/formats.h"
#include "report/text_site.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static struct profile *read_bytes(const void *bytes, size_t size, struct error *error)
{
    AUTO_CLOSE int file = memfd_create("dump", 0);

    if (pwrite(file, bytes, size, 0) != (ssize_t)size)
        abort();
    return dump_read(file, NULL, error);
}

static const struct conditions all_conditions = {
    {true, true, true, true, true}, {[CONDITION_PEAK] = 4096, [CONDITION_GROWTH] = 4096}, true};

static void judge(const struct diff_request *request)
{
    string_list reasons = {0};

    diff_check(request, &all_conditions, &reasons);
    string_list_free(&reasons);
}

static void write_views(FILE *out, const struct profile *before, const struct profile *profile,
                        const struct text_options *options)
{
    static const char *const names[] = {"text",   "json",  "html",  "pprof",       "folded",
                                        "massif", "sarif", "junit", "suppressions"};
    const struct diff_request request = {
        {before, profile}, &options->folding, options->sort, options->storage, GROUP_LINE};
    struct diff *diff = diff_create(&request);
    struct named_diff named = {diff, {"old", "new"}, diffs_beside_heap(&request)};

    judge(&request);
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        const struct format *format = format_named(names[i]);

        format->write(out, profile, options);
        if (format->write_diff)
            format->write_diff(out, &named, options);
    }
    VECTOR_FOR_EACH(process, &profile->processes) {
        if (process->sites.count)
            text_site_write(out, profile, process, vector_last(&process->sites), options);
    }
    diff_list_free(&named.beside);
    diff_destroy(diff);
}

/* A byte that is not UTF-8 is written as an escaped U+FFFD, and that character as itself. */
static char *spell_alike(char *json)
{
    char *to = json;

    for (const char *from = json; *from;) {
        if (text_starts_with(from, "\\ufffd")) {
            to = mempcpy(to, "\xef\xbf\xbd", 3);
            from += strlen("\\ufffd");
            continue;
        }
        if (*from == '\\')
            *to++ = *from++;
        *to++ = *from++;
    }
    *to = '\0';
    return json;
}

static char *dump_text(const struct profile *profile)
{
    struct text_buffer buffer;

    dump_write(text_buffer_open(&buffer), profile);
    return text_buffer_close(&buffer);
}

static void expect_same(const char *first, const char *second)
{
    size_t at = 0;

    while (first[at] && first[at] == second[at])
        at++;
    if (first[at] == second[at])
        return;
    at -= MIN(at, 100U);
    fprintf(stderr, "written:   %.200s\nread back: %.200s\n", first + at, second + at);
    abort();
}

static struct profile *read_back(const struct profile *profile)
{
    AUTO_FREE char *text = dump_text(profile);
    struct error error;
    struct profile *copy = read_bytes(text, strlen(text), &error);

    if (!copy) {
        fprintf(stderr, "its own dump is refused: %s\n", error.message);
        abort();
    }

    AUTO_FREE char *again = dump_text(copy);
    expect_same(spell_alike(text), spell_alike(again));
    return copy;
}

static void choose_and_suppress(struct profile *profile)
{
    static const char text[] = "leak:cache\nfinding:close\n"
                               "{\na\nMemcheck:Leak\nfun:*alloc\nlib:...\nobj:*s\nfun:main\n}\n"
                               "{\nb\nMemcheck:Free\n...\nsrc:*.cc\n}\n";
    struct suppressions suppressions = {0};
    struct program_choice choice = {0};
    struct error error;

    if (!suppressions_parse(&suppressions, text, strlen(text), &error))
        abort();
    string_list_add_once(&choice.skip, "build/m*");
    programs_apply(&choice, profile);
    suppressions_apply(&suppressions, profile);
    program_choice_free(&choice);
    suppressions_free(&suppressions);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct error error;
    struct profile *profile = read_bytes(bytes, size, &error);

    if (!profile)
        return 0;

    AUTO_FCLOSE FILE *out = fopen("/dev/null", "we");
    struct text_options options = {.sort = size % SORT_KEY_COUNT,
                                   .grouping = size % GROUPING_COUNT,
                                   .storage = size % 11 == 0   ? size % STORAGE_COUNT
                                              : size % 13 == 0 ? STORAGE_POOLS
                                                               : STORAGE_MALLOC,
                                   .folding.unfold = size % 3 == 0,
                                   .width = 80};
    struct activity *activity = activity_create(&options.folding, options.grouping);
    struct profile *empty = profile_create();

    activity_update(activity, read_back(profile));
    activity_write_summary(out, activity, &options);
    activity_destroy(activity);
    if (size % 7 < 3)
        options.conditions = all_conditions;
    if (size % 17 < 6)
        choose_and_suppress(profile);
    filter_apply(&(struct filter){.min_size = size % 2 * 40}, profile, &error);
    write_views(out, size % 5 < 2 ? profile : empty, profile, &options);
    profile_destroy(empty);
    profile_destroy(profile);
    return 0;
}

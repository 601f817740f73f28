#include "cli/view_options.h"

#include "cli/option_values.h"

enum option_key {
    KEY_TOP = UINT8_MAX + 1,
    KEY_SORT,
    KEY_GROUP,
    KEY_STORAGE,
    KEY_UNFOLD,
    KEY_FOLD,
    KEY_FAIL_ON,
    KEY_SUPPRESSIONS,
    KEY_ONLY,
    KEY_SKIP,
};

const struct argp_option view_option_table[] = {
    {NULL, 0, NULL, 0, "The report:", 8},
    {"top", KEY_TOP, "N", 0, "List N entries in each section", 0},
    {"sort", KEY_SORT, "KEY", 0,
     "List by live (default), peak, lost, growth, allocated, count or temporary", 0},
    {"group", KEY_GROUP, "KEY", 0,
     "Merge stacks by line (default), function, module, callers, scope, origin, type, pool or "
     "storage, or keep each stack apart",
     0},
    {"storage", KEY_STORAGE, "CLASS", 0,
     "Show malloc (default), mapped, shared, touched, pooled, inline or foreign memory, or the "
     "last three as pools",
     0},
    {"fold", KEY_FOLD, "PATTERN", 0, "Treat matching functions as allocator wrappers too", 0},
    {"unfold", KEY_UNFOLD, NULL, 0, "List each stack by itself and in full", 0},
    {NULL, 0, NULL, 0, "As a gate in CI:", 9},
    {"fail-on", KEY_FAIL_ON, "LIST", 0,
     "Exit with 23 on any of leak, leak=SIZE, possible, pool-leak, finding, peak=SIZE or "
     "growth=SIZE, or with 24 if undecided",
     0},
    {"only", KEY_ONLY, "PATTERN", 0,
     "Take only the programs whose name or path matches this shell pattern", 0},
    {"skip", KEY_SKIP, "PATTERN", 0, "Leave out the programs that match, but not their children",
     0},
    {"suppressions", KEY_SUPPRESSIONS, "FILE", 0,
     "Known leaks and findings, in LeakSanitizer's format or valgrind's", 0},
    {"quiet", 'q', NULL, 0, "Print only what fails a condition, and warnings", 0},
    {0},
};

/* Returns `count` if the text is none of the names. */
static unsigned choose(const char *refusal, const char *text, const char *const *names,
                       unsigned count, struct error *error)
{
    struct text_buffer buffer;

    for (unsigned i = 0; i < count; i++) {
        if (strcasecmp(text, names[i]) == 0)
            return i;
    }

    FILE *out = text_buffer_open(&buffer);
    for (unsigned i = 0; i < count; i++)
        fprintf(out, "%s%s", !i ? "" : i + 1 < count ? ", " : " or ", names[i]);

    AUTO_FREE char *list = text_buffer_close(&buffer);
    error_set(error, "%s '%s'; use %s", refusal, text, list);
    return count;
}

bool view_options_handle(struct view_options *options, int key, const char *value,
                         struct error *error)
{
    struct text_options *text = &options->text;

    switch (key) {
    case KEY_TOP:
        return option_top(value, &text->top, error);
    case KEY_SORT:
        text->sort = choose("cannot sort by", value, sort_key_names, SORT_KEY_COUNT, error);
        return text->sort < SORT_KEY_COUNT;
    case KEY_GROUP:
        text->grouping = choose("cannot group by", value, grouping_names, GROUPING_COUNT, error);
        return text->grouping < GROUPING_COUNT;
    case KEY_STORAGE:
        options->has_storage = true;
        if (strcasecmp(value, "pools") == 0) {
            text->storage = STORAGE_POOLS;
            return true;
        }
        text->storage =
            choose("there is no storage class", value, storage_names, STORAGE_COUNT, error);
        return text->storage < STORAGE_COUNT;
    case KEY_UNFOLD:
        text->folding.unfold = true;
        return true;
    case KEY_FOLD:
        string_list_add_once(&text->folding.wrappers, value);
        return true;
    case KEY_FAIL_ON:
        return conditions_parse(&text->conditions, value, error) ||
               error_prefix(error, "--fail-on: ");
    case KEY_ONLY:
    case KEY_SKIP:
        string_list_add_once(key == KEY_ONLY ? &options->programs.only : &options->programs.skip,
                             value);
        return *value ||
               error_set(error, "%s is empty; give a program's name or a pattern such as 'build/*'",
                         key == KEY_ONLY ? "--only" : "--skip");
    case 'q':
        text->is_quiet = true;
        return true;
    default:
        return suppressions_read(&options->suppressions, value, error);
    }
}

void view_options_free(struct view_options *options)
{
    program_choice_free(&options->programs);
    suppressions_free(&options->suppressions);
    string_list_free(&options->text.folding.wrappers);
}

int view_options_conclude(enum outcome outcome, string_list *reasons)
{
    VECTOR_FOR_EACH(reason, reasons)
        cli_say("%s", *reason);
    string_list_free(reasons);
    if (outcome == OUTCOME_PASSED)
        return STATUS_OK;
    return outcome == OUTCOME_FAILED ? STATUS_CONDITION_HOLDS : STATUS_UNDECIDED;
}

int view_options_judge(const struct view_options *options, const struct profile *profile)
{
    string_list reasons = {0};
    enum outcome outcome =
        conditions_check(&options->text.conditions, profile, &options->text.folding, &reasons);

    return view_options_conclude(
        outcome == OUTCOME_PASSED && profile->lacks_chosen ? OUTCOME_UNDECIDED : outcome, &reasons);
}

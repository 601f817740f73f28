#include "cli/cli.h"

#include <errno.h>

#include "base/text.h"
#include "base/units.h"
#include "base/version.h"

void cli_say(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = string_vformat(format, arguments);
    va_end(arguments);

    AUTO_FREE char *printable = text_printable(message);
    fprintf(stderr, "memtrace: %s\n", printable);
}

int cli_fail(const struct error *error)
{
    cli_say("%s", error->message);
    if (error->kind == ERROR_COMMAND_MISSING)
        return STATUS_COMMAND_MISSING;
    return error->kind == ERROR_COMMAND_UNUSABLE ? STATUS_COMMAND_UNUSABLE : STATUS_FAILED;
}

struct parsing {
    const struct cli_parser *parser;
    VECTOR(struct argp_option) options;
    struct error *error;
    bool described;
    int next_before; /* where the option that is being read starts */
};

static bool is_end(const struct argp_option *option)
{
    return !option->name && !option->key && !option->doc;
}

static bool lacks_value(const struct argp_option *options, const char *argument)
{
    for (const struct argp_option *option = options; !is_end(option); option++) {
        if (option->arg && !(option->flags & OPTION_ARG_OPTIONAL) &&
            (argument[1] == '-' ? strcmp(argument + 2, option->name) == 0
                                : argument[1] == option->key))
            return true;
    }
    return false;
}

/* argp's own messages take two lines and print the argument raw. */
static void describe_bad_option(struct parsing *parsing, const struct argp_state *state)
{
    const char *argument = state->argv[parsing->next_before];

    error_set(parsing->error,
              lacks_value(parsing->options.items, argument)
                  ? "option %s needs a value; see `%s --help`"
                  : "cannot understand option %s; see `%s --help`",
              argument, parsing->parser->name);
}

static error_t parse_own(int key, char *value, struct argp_state *state)
{
    struct parsing *parsing = state->input;
    const struct cli_parser *parser = parsing->parser;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = parsing;
    if (key == ARGP_KEY_ERROR && !parsing->described)
        describe_bad_option(parsing, state);
    if (key >= ARGP_KEY_END)
        return ARGP_ERR_UNKNOWN;
    parsing->described = !parser->handle(parser->context, key, value, state, parsing->error);
    parsing->next_before = state->next;
    return parsing->described ? EINVAL : 0;
}

static error_t parse_common(int key, char *value __attribute__((unused)), struct argp_state *state)
{
    const struct parsing *parsing = state->input;

    if (key == 'h')
        argp_help(state->root_argp, stdout, ARGP_HELP_STD_HELP, (char *)parsing->parser->name);
    else if (key == 'V')
        puts("memtrace " MEMTRACE_VERSION);
    else
        return ARGP_ERR_UNKNOWN;
    exit(fflush(stdout) == 0 ? STATUS_OK : STATUS_FAILED);
}

bool cli_parse(const struct cli_parser *parser, int argc, char **argv, struct error *error)
{
    static const struct argp_option common_options[] = {
        {"help", 'h', NULL, 0, "Show this help", -1},
        {"version", 'V', NULL, 0, "Show the version", -1},
        {0},
    };
    static const struct argp common = {.options = common_options, .parser = parse_common};
    static const struct argp_child children[] = {{.argp = &common}, {0}};
    struct parsing parsing = {.parser = parser, .error = error, .next_before = 1};

    for (size_t i = 0; i < ARRAY_LENGTH(parser->tables); i++) {
        for (const struct argp_option *option = parser->tables[i]; option && !is_end(option);
             option++)
            vector_push(&parsing.options, *option);
    }
    vector_push(&parsing.options, (struct argp_option){0});

    const struct argp argp = {.options = parsing.options.items,
                              .parser = parse_own,
                              .args_doc = parser->usage,
                              .doc = parser->description,
                              .children = children};
    bool parsed = argp_parse(&argp, argc, argv, ARGP_IN_ORDER | ARGP_NO_ERRS | ARGP_NO_HELP, NULL,
                             &parsing) == 0;
    vector_free(&parsing.options);
    return parsed;
}

bool cli_parse_pids(const char *text, pid_list *pids, struct error *error)
{
    AUTO_FREE char *copy = string_copy(text);
    size_t given = 0;
    char *rest;

    /* Spaces and newlines separate too, for -p "$(pidof NAME)". */
    for (char *item = strtok_r(copy, ", \n", &rest); item; item = strtok_r(NULL, ", \n", &rest)) {
        uint64_t pid;
        bool repeated = false;

        if (!parse_count(item, INT32_MAX, &pid) || !pid)
            return error_set(error, "'%s' is not a pid; give a number, such as -p $(pidof NAME)",
                             item);
        VECTOR_FOR_EACH(known, pids)
            repeated |= *known == pid;
        if (!repeated)
            vector_push(pids, (uint32_t)pid);
        given++;
    }
    return given || error_set(error, "-p got no pid; check that the process is running");
}

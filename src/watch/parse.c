#include <ctype.h>

#include "base/text.h"
#include "base/units.h"
#include "watch/watch.h"

const char *const occurrence_names[OCCURRENCE_KIND_COUNT] = {"alloc", "close", "adapt", "leak",
                                                             "finding"};
const char *const watch_field_names[FIELD_COUNT] = {"pool",     "scope", "origin", "type",
                                                    "function", "id",    "size"};

static const struct {
    const char *text;
    unsigned accepts;
} comparisons[] = {
    {"!=", ACCEPTS_LESS | ACCEPTS_GREATER},
    {"<=", ACCEPTS_LESS | ACCEPTS_EQUAL},
    {">=", ACCEPTS_GREATER | ACCEPTS_EQUAL},
    {"==", ACCEPTS_EQUAL},
    {"=", ACCEPTS_EQUAL},
    {"<", ACCEPTS_LESS},
    {">", ACCEPTS_GREATER},
};

struct parser {
    const char *text;
    const char *at;
    const char *token; /* where the one that is being read starts */
    struct error *error;
};

static void begin_token(struct parser *parser)
{
    while (isspace((unsigned char)*parser->at))
        parser->at++;
    parser->token = parser->at;
}

/* Returns `count` if the word is none of the names. */
static unsigned take_name(struct parser *parser, const char *const *names, unsigned count)
{
    unsigned index = 0;

    begin_token(parser);
    while (isalnum((unsigned char)*parser->at) || *parser->at == '_')
        parser->at++;

    size_t length = (size_t)(parser->at - parser->token);

    while (index < count && (strlen(names[index]) != length ||
                             strncasecmp(names[index], parser->token, length) != 0))
        index++;
    return index;
}

static bool take_comparison(struct parser *parser, struct condition *condition)
{
    begin_token(parser);
    for (size_t i = 0; i < ARRAY_LENGTH(comparisons) && !condition->accepts; i++) {
        if (text_starts_with(parser->at, comparisons[i].text)) {
            parser->at += strlen(comparisons[i].text);
            condition->accepts = comparisons[i].accepts;
        }
    }
    if (condition->field >= FIELD_ID)
        return condition->accepts || error_set(parser->error, "expected =, !=, <, <=, > or >=");
    return condition->accepts == ACCEPTS_EQUAL ||
           condition->accepts == (ACCEPTS_LESS | ACCEPTS_GREATER) ||
           error_set(parser->error, "expected = or !=; put a value with spaces in quotes");
}

static char *take_value(struct parser *parser)
{
    begin_token(parser);

    bool is_quoted = *parser->at == '"' || *parser->at == '\'';
    const char *start = parser->at + is_quoted;
    const char *end = is_quoted ? strchr(start, *parser->at) : start + strcspn(start, " \t\r\n");

    if (!end || end == start) {
        error_set(parser->error, end ? "expected a value" : "this quote is not closed");
        return NULL;
    }
    parser->at = end + is_quoted;
    return string_format("%.*s", (int)(end - start), start);
}

static bool take_condition(struct parser *parser, struct condition *condition)
{
    condition->field = take_name(parser, watch_field_names, FIELD_COUNT);
    if (condition->field == FIELD_COUNT)
        return error_set(parser->error, "expected id, size, origin, type, scope, pool or function; "
                                        "put a value with spaces in quotes");

    AUTO_FREE char *value = take_comparison(parser, condition) ? take_value(parser) : NULL;

    if (!value)
        return false;
    if (condition->field == FIELD_SIZE)
        return parse_size(value, &condition->number, parser->error);
    if (condition->field == FIELD_ID)
        return parse_count(value, UINT64_MAX, &condition->number) ||
               error_set(parser->error, "expected a block's number, as a finding gives it");
    condition->pattern = string_format("^%s$", value);
    return true;
}

static bool take_watch(struct parser *parser, struct watch *watch)
{
    watch->kind = take_name(parser, occurrence_names, OCCURRENCE_KIND_COUNT);
    if (watch->kind == OCCURRENCE_KIND_COUNT)
        return error_set(parser->error, "expected alloc, close, adapt, leak or finding");
    for (begin_token(parser); *parser->at; begin_token(parser)) {
        vector_push(&watch->conditions, (struct condition){0});
        if (!take_condition(parser, vector_last(&watch->conditions)))
            return false;
    }
    return true;
}

bool watches_add(struct watches *watches, const char *text, struct error *error)
{
    struct parser parser = {text, text, text, error};

    if (watches->list.count == MAX_WATCHES)
        return error_set(error, "there are over %d watches; join some with a * pattern",
                         MAX_WATCHES);
    vector_push(&watches->list, (struct watch){.text = text});
    if (take_watch(&parser, vector_last(&watches->list)))
        return true;

    AUTO_FREE char *before = string_format("%.*s", (int)(parser.token - text), text);

    return error_prefix(error, "--watch '%.200s', column %zu: ", text, text_length(before) + 1);
}

bool watches_set_action(struct watches *watches, const char *text, struct error *error)
{
    static const char run[] = "run:";

    if (text_starts_with(text, run)) {
        watches->action = ACTION_RUN;
        watches->command = text + strlen(run);
        return watches->command[strspn(watches->command, " \t")] ||
               error_set(error,
                         "--on-match run: has no command; write it like 'run:cat >> matches'");
    }
    watches->action = strcmp(text, "stop") == 0 ? ACTION_STOP : ACTION_LOG;
    return watches->action == ACTION_STOP || strcmp(text, "log") == 0 ||
           error_set(error, "--on-match '%s' is no action; use log, stop or run:COMMAND", text);
}

void watches_free(struct watches *watches)
{
    VECTOR_FOR_EACH(watch, &watches->list) {
        VECTOR_FOR_EACH(condition, &watch->conditions)
            free(condition->pattern);
        vector_free(&watch->conditions);
    }
    vector_free(&watches->list);
}

#include "analysis/suppression_files.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>

#include "base/text.h"
#include "base/units.h"

enum {
    MAX_FILE_BYTES = 1 << 20,
    ALL_LEAKS =
        1U << REACH_LOST | 1U << REACH_INDIRECT | 1U << REACH_POSSIBLE | 1U << REACH_REACHABLE,
    ALL_BAD_FREES = 1U << FINDING_DOUBLE_FREE | 1U << FINDING_UNKNOWN_FREE |
                    1U << FINDING_INTERIOR_FREE | 1U << FINDING_MISMATCHED_FREE,
};

/* What the next line is to be. One of valgrind's entries has a name, a kind and then its frames. */
enum expected {
    EXPECTS_ENTRY,
    EXPECTS_NAME,
    EXPECTS_KIND,
    EXPECTS_FRAME,
    EXPECTS_END, /* of an entry for another tool, or for bad reads and writes */
};

struct parser {
    struct suppressions *suppressions;
    enum expected expected;
    struct stack_rule rule;
};

/* Also drops no-break spaces, which text copied from a page brings along. */
static char *trim(char *text)
{
    for (char *at = text; (at = strstr(at, "\xc2\xa0"));)
        memset(at, ' ', 2);
    while (isspace((unsigned char)*text))
        text++;
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static bool parse_pattern(struct suppressions *suppressions, char *line, struct error *error)
{
    /* A # inside a word is part of a name, as in {lambda#1}. */
    for (char *at = line + 1; *at; at++) {
        if (*at == '#' && isspace((unsigned char)at[-1])) {
            *at = '\0';
            break;
        }
    }

    AUTO_FREE char *whole = string_copy(trim(line));
    const char *kind = trim(strsep(&line, ":"));
    string_list *list = strcasecmp(kind, "leak") == 0      ? &suppressions->patterns
                        : strcasecmp(kind, "finding") == 0 ? &suppressions->finding_patterns
                                                           : NULL;

    if (!list || !line || !*trim(line))
        return error_set(error,
                         "cannot understand '%.80s'; write leak:PATTERN, finding:PATTERN or one of "
                         "valgrind's entries in { }, or start a comment with #",
                         whole);
    string_list_add_once(list, trim(line));
    return true;
}

static bool names_tool(char *tools, const char *wanted)
{
    AUTO_FREE char *copy = string_copy(tools);

    for (char *rest = copy; rest;) {
        if (strcasecmp(trim(strsep(&rest, ",")), wanted) == 0)
            return true;
    }
    return false;
}

static bool parse_kind(struct parser *parser, char *line, struct error *error)
{
    char *tools = strsep(&line, ":");
    const char *kind = line ? trim(line) : NULL;
    struct stack_rule *rule = &parser->rule;

    if (!kind || names_tool(tools, "fun") || names_tool(tools, "obj"))
        return error_set(error,
                         "an entry's name must be followed by its kind, such as Memcheck:Leak");
    if (names_tool(tools, "Memcheck") || names_tool(tools, "memtrace")) {
        rule->verdicts = strcasecmp(kind, "Leak") == 0 ? ALL_LEAKS : 0;
        rule->findings = strcasecmp(kind, "Free") == 0 ? ALL_BAD_FREES : 0;
    }
    for (size_t i = 0; i < FINDING_KIND_COUNT && names_tool(tools, "memtrace"); i++)
        rule->findings |= (unsigned)(strcasecmp(kind, finding_kind_names[i]) == 0) << i;
    parser->expected = rule->verdicts || rule->findings ? EXPECTS_FRAME : EXPECTS_END;
    return true;
}

static bool parse_leak_kinds(struct stack_rule *rule, char *list, struct error *error)
{
    static const struct {
        const char *name;
        unsigned verdicts;
    } kinds[] = {
        {"definite", 1U << REACH_LOST},
        {"indirect", 1U << REACH_INDIRECT},
        {"possible", 1U << REACH_POSSIBLE},
        {"reachable", 1U << REACH_REACHABLE},
        {"all", ALL_LEAKS},
        {"none", 0},
    };

    for (rule->verdicts = 0; list;) {
        const char *name = trim(strsep(&list, ","));
        size_t i = 0;

        while (i < ARRAY_LENGTH(kinds) && strcasecmp(name, kinds[i].name) != 0)
            i++;
        if (i == ARRAY_LENGTH(kinds))
            return error_set(error,
                             "'%.80s' is no kind of leak; use definite, indirect, possible, "
                             "reachable or all",
                             name);
        rule->verdicts |= kinds[i].verdicts;
    }
    return true;
}

/* memtrace's names have neither a version nor the suffix of a part that the compiler has split off.
 */
static void drop_suffix(char *function)
{
    static const char *const suffixes[] = {"@",     ".part.",     ".isra.", ".constprop.",
                                           ".cold", ".lto_priv.", ".llvm."};

    for (size_t i = 0; i < ARRAY_LENGTH(suffixes); i++) {
        char *found = strstr(function, suffixes[i]);

        if (found && (size_t)(found - function) > strspn(function, "*"))
            *found = '\0';
    }
}

static bool parse_frame(struct stack_rule *rule, char *line, struct error *error)
{
    AUTO_FREE char *whole = string_copy(line);
    const char *kind = trim(strsep(&line, ":"));
    struct rule_step step = {.kind = STEP_ANY};
    char *last_colon = line ? strrchr(line, ':') : NULL;
    uint64_t number;

    if (line && strcasecmp(kind, "match-leak-kinds") == 0)
        return parse_leak_kinds(rule, line, error);
    if (line && strcasecmp(kind, "fun") == 0) {
        step.kind = STEP_FUNCTION;
        drop_suffix(line);
    } else if (line && strcasecmp(kind, "obj") == 0) {
        step.kind = STEP_OBJECT;
    } else if (line && strcasecmp(kind, "src") == 0) {
        step.kind = STEP_SOURCE;
        if (last_colon && parse_count(last_colon + 1, UINT32_MAX, &number)) {
            step.line = (uint32_t)number;
            *last_colon = '\0';
        }
    } else if (strcmp(whole, "lib:...") == 0) {
        step.kind = STEP_LIBRARIES;
    } else if (strcmp(whole, "...") != 0 && strcmp(whole, "\u2026") != 0) {
        return error_set(error,
                         "cannot understand '%.80s'; a frame is fun:NAME, obj:PATH, src:FILE "
                         "or ..., and } ends the entry",
                         whole);
    }
    if (rule->steps.count < RULE_MAX_STEPS) {
        step.pattern = line ? string_copy(trim(line)) : NULL;
        vector_push(&rule->steps, step);
    }
    return true;
}

static bool end_entry(struct parser *parser, struct error *error)
{
    if (parser->expected != EXPECTS_END && !parser->rule.steps.count)
        return error_set(error, "the entry ends too soon; it needs a name, a kind and a frame");
    if (parser->expected == EXPECTS_FRAME)
        vector_push(&parser->suppressions->rules, parser->rule);
    parser->rule = (struct stack_rule){0};
    parser->expected = EXPECTS_ENTRY;
    return true;
}

static bool parse_line(struct parser *parser, char *line, struct error *error)
{
    line = trim(line);
    if (!*line || *line == '#')
        return true;
    if (strcmp(line, "{") == 0)
        return parser->expected++ == EXPECTS_ENTRY ||
               error_set(error, "an entry begins inside another; end that one with }");
    if (parser->expected == EXPECTS_ENTRY)
        return parse_pattern(parser->suppressions, line, error);
    if (strcmp(line, "}") == 0)
        return end_entry(parser, error);
    if (parser->expected == EXPECTS_KIND)
        return parse_kind(parser, line, error);
    if (parser->expected == EXPECTS_FRAME)
        return parse_frame(&parser->rule, line, error);
    if (parser->expected == EXPECTS_NAME)
        parser->expected = EXPECTS_KIND;
    return true;
}

/* As UTF-8 with a NUL after it, or NULL. Windows tools save UTF-16 with a mark in front. */
static char *decode(const char *text, size_t size)
{
    bool is_wide =
        size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0);
    size_t room = 2 * size;
    char *result = memory_zeroed(room + 1, 1);
    char *end = result + size;
    bool valid = true;

    if (is_wide) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");

        end = result;
        valid =
            (intptr_t)converter != -1 && iconv(converter, (char **)&text, &size, &end, &room) == 0;
        if ((intptr_t)converter != -1)
            iconv_close(converter);
    } else {
        memcpy(result, text, size);
    }
    if (valid && result + strlen(result) == end)
        return result;
    free(result);
    return NULL;
}

/* Cuts the first line off `*rest`. */
static char *take_line(char **rest)
{
    char *line = *rest + (text_starts_with(*rest, "\xef\xbb\xbf") ? 3 : 0);
    char *end = line + strcspn(line, "\r\n");

    *rest = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
    *end = '\0';
    return line;
}

bool suppressions_parse(struct suppressions *suppressions, const char *text, size_t size,
                        struct error *error)
{
    AUTO_FREE char *decoded = decode(text, size);
    struct parser parser = {.suppressions = suppressions};
    char *rest = decoded;
    bool is_valid = true;

    if (!decoded)
        return error_set(error, "it is not text; save it as UTF-8");
    for (size_t number = 1; is_valid && *rest; number++)
        is_valid = parse_line(&parser, take_line(&rest), error) ||
                   error_prefix(error, "line %zu: ", number);
    stack_rule_free(&parser.rule);
    return is_valid && (parser.expected == EXPECTS_ENTRY ||
                        error_set(error, "its last entry has no end; add a line with }"));
}

void suppressions_parse_leniently(struct suppressions *suppressions, const char *text)
{
    AUTO_FREE char *copy = string_copy(text);
    struct error ignored;

    for (char *rest = copy; *rest;) {
        char *line = trim(take_line(&rest));

        if (text_starts_with(line, "leak:"))
            parse_pattern(suppressions, line, &ignored);
    }
}

bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *error)
{
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    AUTO_FREE char *text = memory_resize(NULL, 1, MAX_FILE_BYTES + 1);
    size_t size = file ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;

    if (!file || ferror(file))
        return error_set(error, "cannot read %s: %s; check the path given to --suppressions", path,
                         strerror(errno));
    if (size > MAX_FILE_BYTES)
        return error_set(error, "%s is over 1 MiB; check the path given to --suppressions", path);
    return suppressions_parse(suppressions, text, size, error) || error_prefix(error, "%s: ", path);
}

void suppressions_free(struct suppressions *suppressions)
{
    string_list_free(&suppressions->patterns);
    string_list_free(&suppressions->finding_patterns);
    VECTOR_FOR_EACH(rule, &suppressions->rules)
        stack_rule_free(rule);
    vector_free(&suppressions->rules);
}

#include "stack/perf_name.h"

#include "base/text.h"
#include "base/units.h"

/* What follows V8's kind of code and the marks of its tier, or NULL. */
static char *skip_v8_prefix(char *text)
{
    static const char *const kinds[] = {
        "JS:", "LazyCompile:", "Function:", "Eval:", "Script:", "InterpretedFunction:"};

    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        if (!text_starts_with(text, kinds[i]))
            continue;

        char *rest = text + strlen(kinds[i]);

        rest += rest[0] == 'o' && (rest[1] == '+' || rest[1] == '*'); /* entered inside a loop */
        return rest + strspn(rest, "~^+*'");
    }
    return NULL;
}

/* Cuts ":NUMBER" off the end. */
static bool cut_number(char *text, uint64_t *number)
{
    char *colon = strrchr(text, ':');
    uint64_t parsed;

    if (!colon || !parse_count(colon + 1, UINT32_MAX, &parsed))
        return false;
    *number = parsed;
    *colon = '\0';
    return true;
}

/* "NAME FILE:LINE:COLUMN". Both the name and the file can have spaces, and both can be empty. */
static struct frame_name split_javascript(char *text)
{
    struct frame_name name = {text, NULL, 0};
    char *space = strstr(text, " /") ?: strstr(text, " file:///") ?: strrchr(text, ' ');

    if (space && cut_number(space, &name.line)) {
        cut_number(space, &name.line);
        *space = '\0';
        name.file = space[1] ? space + 1 : "<eval>";
        if (text_starts_with(name.file, "file:///") && !strchr(name.file, '%'))
            name.file += strlen("file://");
    }
    if (!*name.function)
        name.function = "(anonymous)";
    return name;
}

/* "RESULT [ASSEMBLY] TYPE::METHOD(PARAMETERS)[TIER]". Returns NULL for any other form. */
static char *trim_dotnet(char *text)
{
    char *method = strstr(text, "::");
    char *end = strrchr(text, ')');
    char *start = NULL;

    for (char *at = text; method && (at = strstr(at, " [")) && at < method; at++)
        start = strstr(at, "] ");
    if (!start || start > method || !end || end < method)
        return NULL;
    end[1] = '\0';
    return start + strlen("] ");
}

struct frame_name perf_name_split(char *text)
{
    char *script = skip_v8_prefix(text);

    return script ? split_javascript(script)
                  : (struct frame_name){.function = trim_dotnet(text) ?: text};
}

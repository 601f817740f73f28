#include "analysis/suppressions.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <sys/param.h>

#include "analysis/short_name.h"
#include "base/text.h"

enum {
    MAX_FILE_BYTES = 1 << 20,
    NO_MATCH = -1,
    NOT_TRIED = -2,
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

static bool parse_line(struct suppressions *suppressions, char *line, struct error *error)
{
    /* A # inside a word is part of a name, as in {lambda#1}. */
    for (char *at = line; *at; at++) {
        if (*at == '#' && (at == line || isspace((unsigned char)at[-1]))) {
            *at = '\0';
            break;
        }
    }
    line = trim(line);
    if (!*line)
        return true;

    AUTO_FREE char *whole = string_copy(line);
    const char *kind = trim(strsep(&line, ":"));
    if (strcasecmp(kind, "leak") != 0 || !line || !*trim(line))
        return error_set(error,
                         "cannot understand '%.80s'; write leak:PATTERN, or start a comment with #",
                         whole);
    string_list_add_once(&suppressions->patterns, trim(line));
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

bool suppressions_parse(struct suppressions *suppressions, const char *text, size_t size,
                        struct error *error)
{
    AUTO_FREE char *decoded = decode(text, size);
    char *rest = decoded;

    if (!decoded)
        return error_set(error, "it is not text; save it as UTF-8");
    for (size_t number = 1; *rest; number++) {
        char *line = rest + (text_starts_with(rest, "\xef\xbb\xbf") ? 3 : 0);
        char *end = line + strcspn(line, "\r\n");

        rest = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        if (!parse_line(suppressions, line, error))
            return error_prefix(error, "line %zu: ", number);
    }
    return true;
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
}

bool suppression_matches(const char *pattern, const char *text)
{
    bool at_start = *pattern == '^';
    bool at_end = text_ends_with(pattern, "$");
    const char *end = pattern + strlen(pattern) - at_end;

    if (!text)
        return false;
    for (const char *piece = pattern + at_start;; at_start = false) {
        size_t length = MIN(strcspn(piece, "*"), (size_t)(end - piece));
        size_t left = strlen(text);
        bool is_last = piece + length == end;
        const char *found = memmem(text, left, piece, length);

        if (is_last && at_end)
            return found && (!at_start || left == length) &&
                   memcmp(text + left - length, piece, length) == 0;
        if (!found || (at_start && found != text) || is_last)
            return found && (!at_start || found == text);
        text = found + length;
        piece += length + 1;
    }
}

struct matching {
    const struct suppressions *suppressions;
    const struct profile *profile;
    int *by_frame; /* the first pattern that matches */
    bool *used;
};

static int match_frame(const struct suppressions *suppressions, const struct profile_frame *frame)
{
    AUTO_FREE char *name = frame->function ? short_name(frame->function) : NULL;

    VECTOR_FOR_EACH(pattern, &suppressions->patterns) {
        if (suppression_matches(*pattern, frame->function) || suppression_matches(*pattern, name) ||
            suppression_matches(*pattern, frame->file) ||
            suppression_matches(*pattern, frame->module))
            return (int)(pattern - suppressions->patterns.items);
    }
    return NO_MATCH;
}

static int match_stack(struct matching *matching, const struct profile_stack *stack)
{
    for (size_t depth = 0; depth < stack->depth; depth++) {
        int *match = &matching->by_frame[stack->frames[depth]];

        if (*match == NOT_TRIED)
            *match = match_frame(matching->suppressions,
                                 profile_frame_at(matching->profile, stack, depth));
        if (*match != NO_MATCH)
            return *match;
    }
    return NO_MATCH;
}

static void suppress(struct profile_site *site, enum reachability from, struct amount amount)
{
    site->scan.amounts[from].blocks -= amount.blocks;
    site->scan.amounts[from].bytes -= amount.bytes;
    amount_add(&site->scan.amounts[REACH_SUPPRESSED], amount);
}

static void apply_to_process(struct matching *matching, struct profile_process *process)
{
    size_t kept = 0;

    VECTOR_FOR_EACH(site, &process->sites) {
        int match =
            site->figures.tally.live_blocks ? match_stack(matching, &site->stack) : NO_MATCH;

        if (match == NO_MATCH)
            continue;
        site->suppressed = matching->used[match] = true;
        for (enum reachability verdict = REACH_LOST; verdict <= REACH_POSSIBLE; verdict++)
            suppress(site, verdict, site->scan.amounts[verdict]);
    }
    VECTOR_FOR_EACH(holding, &process->holdings) {
        struct profile_site *holder = &process->sites.items[holding->holder];
        struct profile_site *held = &process->sites.items[holding->held];

        if (!holder->suppressed && !held->suppressed) {
            process->holdings.items[kept++] = *holding;
            continue;
        }
        if (!held->suppressed)
            suppress(held, REACH_INDIRECT, holding->amount);
        holder->holds.blocks -= holding->amount.blocks;
        holder->holds.bytes -= holding->amount.bytes;
    }
    process->holdings.count = kept;
}

void suppressions_apply(const struct suppressions *suppressions, struct profile *profile)
{
    if (!suppressions->patterns.count)
        return;

    AUTO_FREE int *by_frame = memory_resize(NULL, profile->frames.count, sizeof(*by_frame));
    AUTO_FREE bool *used = memory_zeroed(suppressions->patterns.count, sizeof(*used));
    struct matching matching = {suppressions, profile, by_frame, used};

    for (size_t i = 0; i < profile->frames.count; i++)
        by_frame[i] = NOT_TRIED;
    VECTOR_FOR_EACH(process, &profile->processes)
        apply_to_process(&matching, process);
    for (size_t i = 0; i < suppressions->patterns.count; i++) {
        if (!used[i])
            string_list_add_once(&profile->unused_suppressions, suppressions->patterns.items[i]);
    }
}

/*
 * Times memtrace's JSON tokenizer and YAJL on the file that is named. Each command makes one pass
 * over the text in memory, and is answered with its nanoseconds:
 *
 *   own    json_token_next
 *   yajl   YAJL's stream parser, which neither validates UTF-8 nor converts numbers
 *
 * Both only count the strings and numbers, and the program fails if their counts differ.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <yajl/yajl_parse.h>

#include "base/json_tokens.h"

static size_t count_with_own(char *text, size_t size)
{
    struct json_token token;
    size_t count = 0;
    char *at = text;
    int kind;

    while ((kind = json_token_next(&at, text + size, &token)) != TOKEN_UNFINISHED) {
        if (kind == TOKEN_INVALID)
            errx(1, "the tokenizer refuses the file");
        count += kind == TOKEN_STRING || kind == TOKEN_COUNT || kind == TOKEN_NUMBER;
    }
    return count;
}

static int on_number(void *count, const char *text, size_t size)
{
    (void)text;
    (void)size;
    ++*(size_t *)count;
    return 1;
}

static int on_string(void *count, const unsigned char *text, size_t size)
{
    return on_number(count, (const char *)text, size);
}

static size_t count_with_yajl(const char *text, size_t size)
{
    static const yajl_callbacks callbacks = {
        .yajl_number = on_number, .yajl_string = on_string, .yajl_map_key = on_string};
    size_t count = 0;
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &count);

    yajl_config(parser, yajl_dont_validate_strings, 1);
    if (yajl_parse(parser, (const unsigned char *)text, size) != yajl_status_ok ||
        yajl_complete_parse(parser) != yajl_status_ok)
        errx(1, "YAJL refuses the file");
    yajl_free(parser);
    return count;
}

/* The text ends with a NUL, which the size leaves out. */
static char *read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "re");
    struct stat status;

    if (!file || fstat(fileno(file), &status) != 0)
        err(1, "%s", path);
    *size = (size_t)status.st_size;

    char *text = calloc(*size + 1, 1);

    if (!text || fread(text, 1, *size, file) != *size)
        err(1, "%s", path);
    fclose(file);
    return text;
}

static double now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    size_t last_count = 0;
    char line[100];

    if (argc != 2)
        errx(2, "usage: json_speed FILE");
    while (fgets(line, sizeof(line), stdin)) {
        /* The tokenizer changes the text in place, so each pass gets a fresh copy. */
        size_t size;
        char *text = read_file(argv[1], &size);
        double start = now_ns();
        size_t count =
            strcmp(line, "own\n") == 0 ? count_with_own(text, size) : count_with_yajl(text, size);
        double spent = now_ns() - start;

        free(text);
        if (last_count && count != last_count)
            errx(1, "one pass counted %zu values, and the next %zu", last_count, count);
        last_count = count;
        printf("= %f\n", spent);
        fflush(stdout);
    }
    return 0;
}

#include "report/source_line.h"

#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum {
    MAX_SOURCE_BYTES = 64 << 20
};

/* The file may have grown since its size was checked, so `budget` counts what is read. */
static int next_byte(FILE *file, size_t *budget)
{
    if (!*budget)
        return EOF;
    --*budget;
    return getc_unlocked(file);
}

static char *read_line(FILE *file, uint32_t number, size_t width)
{
    VECTOR(char) text = {0};
    size_t budget = MAX_SOURCE_BYTES;
    size_t characters = 0;
    int byte = 0;

    while (number > 1 && (byte = next_byte(file, &budget)) != EOF)
        number -= byte == '\n';
    while (byte != EOF && (byte = next_byte(file, &budget)) != EOF && byte != '\n') {
        characters += (byte & 0xc0) != 0x80 && (text.count || !isspace(byte));
        if (characters > width || text.count > 4 * width) {
            vector_append(&text, "...", 3);
            break;
        }
        if (characters)
            vector_push(&text, (char)(isspace(byte) ? ' ' : byte));
    }
    while (text.count && *vector_last(&text) == ' ')
        text.count--;
    if (!text.count) {
        vector_free(&text);
        return NULL;
    }
    vector_push(&text, '\0');
    return text.items;
}

char *source_line_read(const struct file_view *files, const struct profile_frame *frame,
                       size_t width, bool *is_newer)
{
    int descriptor =
        frame->file && frame->line ? file_view_open(files, frame->file, MAX_SOURCE_BYTES) : -1;
    AUTO_FCLOSE FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    struct stat status;

    if (!file || fstat(descriptor, &status) != 0)
        return NULL;
    *is_newer = frame->module_time && status.st_mtime > frame->module_time;
    return read_line(file, frame->line, width);
}

char *source_root_of(const struct profile *profile)
{
    AUTO_FREE char *here = getcwd(NULL, 0);

    for (size_t i = 0; here && here[1] && i < profile->frames.count; i++) {
        const char *file = profile->frames.items[i].file;
        AUTO_FREE char *plain = file ? path_without_dots(file) : NULL;

        if (plain && path_below(here, plain))
            return string_copy(here);
    }
    return string_copy(profile->folder);
}

#include "report/source_line.h"

#include <ctype.h>
#include <sys/stat.h>

enum {
    MAX_SOURCE_BYTES = 64 << 20
};

static char *read_line(FILE *file, uint32_t number, size_t width)
{
    VECTOR(char) text = {0};
    size_t characters = 0;
    int byte = 0;

    while (number > 1 && (byte = getc_unlocked(file)) != EOF)
        number -= byte == '\n';
    while (byte != EOF && (byte = getc_unlocked(file)) != EOF && byte != '\n') {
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
        files && frame->file && frame->line ? file_view_open_as_user(files, frame->file) : -1;
    AUTO_FCLOSE FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    struct stat status;

    /* A file of size 0 may be one of /proc's, which can block or never end. */
    if (!file || fstat(descriptor, &status) != 0 || !status.st_size ||
        status.st_size > MAX_SOURCE_BYTES)
        return NULL;
    *is_newer = frame->module_time && status.st_mtime > frame->module_time;
    return read_line(file, frame->line, width);
}

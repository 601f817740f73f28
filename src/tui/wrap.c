#include "tui/wrap.h"

#include <string.h>
#include <sys/param.h>
#include <wchar.h>

#include "base/memory.h"
#include "base/text.h"

enum {
    INDENT = 14
};

struct wrapping {
    FILE *out;
    size_t width;
    size_t indent;
    size_t column;
    const char *style; /* the last escape sequence, which goes on in the next line */
};

/* The length of the escape sequence or the character at `text`. `*columns` gets its width. */
static size_t measure(const char *text, size_t *columns)
{
    uint32_t character = 0;
    size_t length = text_decode(text, &character);

    if (*text == '\033' && strchr(text, 'm')) {
        *columns = 0;
        return strcspn(text, "m") + 1;
    }
    *columns = length && wcwidth((wchar_t)character) >= 0 ? (size_t)wcwidth((wchar_t)character) : 1;
    return length ?: 1;
}

static size_t word_width(const char *text)
{
    size_t sum = 0;

    for (size_t columns; *text && *text != ' ' && *text != '\n'; sum += columns)
        text += measure(text, &columns);
    return sum;
}

static void break_line(struct wrapping *wrapping)
{
    fprintf(wrapping->out, "\n%*s%.*s", (int)wrapping->indent, "",
            (int)strcspn(wrapping->style, "m") + 1, wrapping->style);
    wrapping->column = wrapping->indent;
}

/* Returns what follows the word. */
static const char *put_word(struct wrapping *wrapping, const char *text)
{
    while (*text && *text != ' ' && *text != '\n') {
        size_t columns;
        size_t length = measure(text, &columns);

        if (*text == '\033')
            wrapping->style = text;
        if (columns && wrapping->column + columns > wrapping->width)
            break_line(wrapping);
        fwrite(text, 1, length, wrapping->out);
        wrapping->column += columns;
        text += length;
    }
    return text;
}

char *wrap_lines(const char *text, size_t width)
{
    struct text_buffer buffer;
    struct wrapping wrapping = {text_buffer_open(&buffer), width, width > 3 * INDENT ? INDENT : 0,
                                .style = ""};

    while (*text) {
        size_t spaces = strspn(text, " ");
        size_t needed = word_width(text + spaces);
        size_t room = width - MIN(wrapping.column, width);

        if (needed && spaces + needed > room && wrapping.column &&
            (needed <= width - wrapping.indent || spaces >= room)) {
            break_line(&wrapping);
        } else {
            fprintf(wrapping.out, "%*s", (int)MIN(spaces, room), "");
            wrapping.column += MIN(spaces, room);
        }
        text = put_word(&wrapping, text + spaces);
        if (*text == '\n') {
            fputc(*text++, wrapping.out);
            wrapping.column = 0;
        }
    }
    return text_buffer_close(&buffer);
}

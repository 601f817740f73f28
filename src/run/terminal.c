#include "run/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum {
    DEFAULT_WIDTH = 120
};

static const char *nonempty_variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

void terminal_fit(struct text_options *text, int descriptor)
{
    const char *locale =
        nonempty_variable("LC_ALL") ?: nonempty_variable("LC_CTYPE") ?: nonempty_variable("LANG");
    struct winsize size;

    text->colour = isatty(descriptor) && !nonempty_variable("NO_COLOR") &&
                   strcmp(getenv("TERM") ?: "", "dumb") != 0;
    text->unicode = locale && (strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"));
    text->width =
        ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : DEFAULT_WIDTH;
}

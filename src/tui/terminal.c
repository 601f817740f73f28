#include "tui/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "base/text.h"
#include "base/vector.h"

/* From <term.h>, whose macros take names such as `columns`. */
int setupterm(const char *name, int descriptor, int *status);
struct term *set_curterm(struct term *description);
int del_curterm(struct term *description);

enum {
    ESCAPE_DELAY_MS = 25,
    PAIR_TITLES = 8, /* those below are the colours on the default background */
    PAIR_SELECTED,
};

struct terminal {
    SCREEN *screen; /* NULL until it is first entered */
    FILE *input;
    bool colour;
    bool unicode;
    bool entered;
};

/* For the signal handler. */
static struct {
    volatile sig_atomic_t needed;
    struct termios modes;
    char sequence[256];
    size_t length;
} rescue;

static void restore_and_die(int signal)
{
    if (rescue.needed && write(STDOUT_FILENO, rescue.sequence, rescue.length) >= 0)
        tcsetattr(STDOUT_FILENO, TCSANOW, &rescue.modes);
    raise(signal);
}

static const char *capability(const char *name)
{
    const char *sequence = tigetstr(name);

    return sequence == (const char *)-1 ? NULL : sequence;
}

static void prepare_rescue(void)
{
    static const int fatal[] = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,    SIGFPE, SIGSEGV,
                                SIGUSR2, SIGALRM, SIGXCPU, SIGPROF, SIGVTALRM, SIGSYS, SIGPWR};
    static const char *const undoing[] = {"sgr0", "rmkx", "cnorm", "rmcup"};
    const struct sigaction action = {.sa_handler = restore_and_die, .sa_flags = SA_RESETHAND};
    struct sigaction before;

    for (size_t i = 0; i < ARRAY_LENGTH(undoing); i++) {
        const char *sequence = capability(undoing[i]) ?: "";
        size_t length = strcspn(sequence, "$"); /* where a delay begins */

        if (rescue.length + length <= sizeof(rescue.sequence)) {
            memcpy(rescue.sequence + rescue.length, sequence, length);
            rescue.length += length;
        }
    }
    for (size_t i = 0; i < ARRAY_LENGTH(fatal); i++) {
        if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    }
}

static bool in_background(void)
{
    pid_t group = tcgetpgrp(STDOUT_FILENO);

    return group > 0 && group != getpgrp();
}

/* Starting ncurses to find out would already write to the terminal. */
static bool can_move_cursor(void)
{
    int status;
    bool can = setupterm(NULL, STDOUT_FILENO, &status) == OK && capability("cup");

    del_curterm(set_curterm(NULL));
    return can;
}

struct terminal *terminal_open(bool colour, bool unicode)
{
    if (!isatty(STDOUT_FILENO) || in_background() || !can_move_cursor())
        return NULL;

    int keys = isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                                    : open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (keys < 0)
        return NULL;
    /* The user's own locale may not be installed here. */
    unicode = unicode && (setlocale(LC_CTYPE, "C.UTF-8") || setlocale(LC_CTYPE, ""));
    return memory_copy(&(struct terminal){NULL, fdopen(keys, "r"), colour, unicode, false},
                       sizeof(struct terminal));
}

static bool start_curses(struct terminal *terminal)
{
    struct sigaction on_suspend;

    /* memtrace suspends itself, in step with a launched command. */
    sigaction(SIGTSTP, NULL, &on_suspend);
    terminal->screen = newterm(NULL, stdout, terminal->input);
    sigaction(SIGTSTP, &on_suspend, NULL);
    if (!terminal->screen)
        return false;
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    terminal->colour = terminal->colour && has_colors() && start_color() == OK &&
                       use_default_colors() == OK && COLOR_PAIRS > PAIR_SELECTED;
    if (terminal->colour) {
        for (int colour = COLOR_RED; colour <= COLOR_WHITE; colour++)
            init_pair((short)colour, (short)colour, -1);
        init_pair(PAIR_TITLES, COLOR_BLACK, COLOR_GREEN);
        init_pair(PAIR_SELECTED, COLOR_BLACK, COLOR_CYAN);
    }
    prepare_rescue();
    return true;
}

bool terminal_enter(struct terminal *terminal)
{
    if (terminal->entered || in_background())
        return terminal->entered;
    tcgetattr(STDOUT_FILENO, &rescue.modes);
    if (!terminal->screen && !start_curses(terminal))
        return false;
    rescue.needed = terminal->entered = true;
    terminal_show(terminal, true);
    return true;
}

void terminal_leave(struct terminal *terminal)
{
    if (terminal->entered)
        endwin();
    rescue.needed = terminal->entered = false;
}

void terminal_close(struct terminal *terminal)
{
    if (!terminal)
        return;
    terminal_leave(terminal);
    if (terminal->screen)
        delscreen(terminal->screen);
    fclose(terminal->input);
    free(terminal);
}

int terminal_descriptor(const struct terminal *terminal)
{
    return terminal->entered ? fileno(terminal->input) : -1;
}

int terminal_read_key(struct terminal *terminal __attribute__((unused)))
{
    static const int keys[][2] = {
        {KEY_UP, PRESSED_UP},         {KEY_DOWN, PRESSED_DOWN},
        {KEY_LEFT, PRESSED_LEFT},     {KEY_RIGHT, PRESSED_RIGHT},
        {KEY_PPAGE, PRESSED_PAGE_UP}, {KEY_NPAGE, PRESSED_PAGE_DOWN},
        {KEY_HOME, PRESSED_HOME},     {KEY_END, PRESSED_END},
        {KEY_ENTER, PRESSED_ENTER},   {KEY_BACKSPACE, PRESSED_BACKSPACE},
    };
    wint_t key;

    for (int kind; (kind = get_wch(&key)) != ERR;) {
        if (kind == OK)
            return key == '\b' ? PRESSED_BACKSPACE : key == '\r' ? PRESSED_ENTER : (int)key;
        if (key >= KEY_F(1) && key <= KEY_F(12))
            return PRESSED_F0 + (int)(key - KEY_F0);
        for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
            if (keys[i][0] == (int)key)
                return keys[i][1];
        }
    }
    return PRESSED_NOTHING;
}

bool terminal_measure(struct terminal *terminal __attribute__((unused)), size_t *rows,
                      size_t *columns)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && is_term_resized(size.ws_row, size.ws_col))
        resize_term(size.ws_row, size.ws_col);

    bool changed = *rows != (size_t)LINES || *columns != (size_t)COLS;
    *rows = (size_t)LINES;
    *columns = (size_t)COLS;
    return changed;
}

/* Returns the text after the sequence. */
static const char *read_style(const struct terminal *terminal, const char *text, attr_t *attributes)
{
    for (text += text[1] == '[' ? 1 : 0; *text == '[' || *text == ';';) {
        char *end;
        long code = strtol(text + 1, &end, 10);

        if (code == 0)
            *attributes = A_NORMAL;
        else if (code <= 2)
            *attributes |= code == 1 ? A_BOLD : A_DIM;
        else if (terminal->colour)
            *attributes |= COLOR_PAIR(code % 10 % PAIR_TITLES);
        text = end;
    }
    return *text ? text + 1 : text;
}

const char *terminal_draw(struct terminal *terminal, size_t row, const char *line,
                          enum line_look look)
{
    attr_t bar = terminal->colour ? COLOR_PAIR(look == LOOK_TITLES ? PAIR_TITLES : PAIR_SELECTED)
                 : look == LOOK_TITLES ? A_UNDERLINE
                                       : A_REVERSE;
    attr_t attributes = A_NORMAL;
    int room = move((int)row, 0) == OK ? COLS : 0;

    while (*line && *line != '\n') {
        uint32_t character;
        size_t length = text_decode(line, &character);

        if (character == '\033') {
            line = read_style(terminal, line, &attributes);
            continue;
        }
        if (!length || (character > '~' && !terminal->unicode) || wcwidth((wchar_t)character) < 0)
            character = '?';
        room -= wcwidth((wchar_t)character);
        attrset(look == LOOK_PLAIN ? attributes : bar);
        if (room >= 0)
            addnwstr(&(wchar_t){(wchar_t)character}, 1);
        line += length ?: 1;
    }
    for (attrset(bar); look != LOOK_PLAIN && room > 0; room--)
        addch(' ');
    return *line ? line + 1 : line;
}

void terminal_erase(struct terminal *terminal __attribute__((unused)))
{
    erase();
}

void terminal_show(struct terminal *terminal __attribute__((unused)), bool whole)
{
    clearok(curscr, whole);
    refresh();
}

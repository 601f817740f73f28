/* The terminal, through ncurses. Its settings come back however memtrace ends, short of SIGKILL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Keys are Unicode characters, or one of these. */
enum terminal_key {
    PRESSED_NOTHING = 0,
    PRESSED_TAB = '\t',
    PRESSED_ENTER = '\n',
    PRESSED_REDRAW = '\f',
    PRESSED_ESCAPE = 27,
    PRESSED_BACKSPACE = 127,
    PRESSED_UP = 0x110000,
    PRESSED_DOWN,
    PRESSED_LEFT,
    PRESSED_RIGHT,
    PRESSED_PAGE_UP,
    PRESSED_PAGE_DOWN,
    PRESSED_HOME,
    PRESSED_END,
    PRESSED_F0, /* and F1 and so on after it */
};

enum line_look {
    LOOK_PLAIN,
    LOOK_TITLES,
    LOOK_SELECTED,
};

struct terminal;

/* NULL unless stdout is a terminal that can hold a screen. Call it before any thread starts. */
struct terminal *terminal_open(bool colour, bool unicode);
void terminal_close(struct terminal *terminal);

/* Takes the terminal over if memtrace is in the foreground, and returns whether it has it. */
bool terminal_enter(struct terminal *terminal);
void terminal_leave(struct terminal *terminal);

/* Readable when a key has been pressed. */
int terminal_descriptor(const struct terminal *terminal);
int terminal_read_key(struct terminal *terminal);
/* Returns whether the size has changed. */
bool terminal_measure(struct terminal *terminal, size_t *rows, size_t *columns);

/*
 * Draws text up to its newline, cut to the width, and returns the next line. The escape sequences
 * of a page's styles are followed; other control characters must not be in it.
 */
const char *terminal_draw(struct terminal *terminal, size_t row, const char *line,
                          enum line_look look);
void terminal_erase(struct terminal *terminal);
/* `whole` also repairs what others have written to the terminal. */
void terminal_show(struct terminal *terminal, bool whole);

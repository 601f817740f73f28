/* What every part of the screen needs for drawing. */
#pragma once

#include "report/activity_table.h"
#include "tui/terminal.h"
#include "tui/tui.h"

struct canvas {
    struct screen_options options;
    struct terminal *terminal;
    size_t height;
    size_t width;
    size_t page_rows; /* how far PgUp and PgDn move in whatever was drawn last */
    struct activity *activity;
};

/* A page that prints into a buffer, whose lines then go to the terminal. */
struct sheet {
    struct text_buffer buffer;
    struct text_options options;
    struct page page;
};

struct page *sheet_open(struct sheet *sheet, const struct canvas *canvas);
/* Closes the sheet and draws it from `row` on. Returns the row after the last one drawn. */
size_t sheet_draw(struct sheet *sheet, const struct canvas *canvas, size_t row,
                  enum line_look look);

#include "tui/canvas.h"

struct page *sheet_open(struct sheet *sheet, const struct canvas *canvas)
{
    sheet->options = canvas->options.text;
    sheet->options.colour = true;
    sheet->options.width = canvas->width;
    sheet->page =
        activity_page(text_buffer_open(&sheet->buffer), canvas->activity, &sheet->options);
    return &sheet->page;
}

size_t sheet_draw(struct sheet *sheet, const struct canvas *canvas, size_t row, enum line_look look)
{
    AUTO_FREE char *text = text_buffer_close(&sheet->buffer);

    for (const char *line = text; *line; row++)
        line = terminal_draw(canvas->terminal, row, line, look);
    return row;
}

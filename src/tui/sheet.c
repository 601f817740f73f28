#include "tui/view.h"

struct page *sheet_open(struct sheet *sheet, const struct view *view)
{
    sheet->options = view->options.text;
    sheet->options.colour = true;
    sheet->options.width = view->width;
    sheet->page = activity_page(text_buffer_open(&sheet->buffer), view->activity, &sheet->options);
    return &sheet->page;
}

size_t sheet_draw(struct sheet *sheet, const struct view *view, size_t row, enum line_look look)
{
    AUTO_FREE char *text = text_buffer_close(&sheet->buffer);

    for (const char *line = text; *line; row++)
        line = terminal_draw(view->terminal, row, line, look);
    return row;
}

#include "tui/pane.h"

#include <sys/param.h>
#include <unistd.h>

#include "report/activity_resident.h"
#include "report/resident_words.h"
#include "report/text_coverage.h"
#include "report/text_findings.h"
#include "report/text_report.h"
#include "report/text_resident.h"
#include "report/text_site.h"
#include "tui/wrap.h"

enum {
    OUTPUT_BYTES = 64 << 10,
    LISTED_FINDINGS = 200,
    LISTED_CLASSES = 20,
    HELP_COLUMN = 14,
};

static void print_help(struct page *page, const struct canvas *canvas)
{
    const char *const lines[][2] = {
        {"Up Down j k", "select a site; also PgUp, PgDn, Home and End"},
        {"Enter", "its stacks in full, with their source lines"},
        {"> < F6", "sort by the next or the last column; M sorts by live bytes"},
        {"I", "invert the order"},
        {"/ \\ F4", "filter by function, file or process name"},
        {"Tab", "list one process, then the next, then all"},
        {"Z Space", "pause the display; tracing goes on"},
        {"m u", "mark a baseline and show the change since; unmark"},
        {"f", "findings: double frees and other bad ones"},
        {"r", "resident memory in full, and the blocks from before the attach"},
        {"s S", "scan for lost blocks, which pauses the target; show it again"},
        {"w", "write a dump"},
        {"o", "the output of a launched command"},
        {"- +", "refresh faster or slower"},
        {"Ctrl-L", "redraw"},
        {"q F10", canvas->options.launched
                      ? "print the report and interrupt the command, like Ctrl-C"
                      : "detach and print the report"},
        {"", ""},
        {"GROWTH", "the change in live bytes over the last few seconds"},
        {"CHANGE", "of a process: in resident memory, since the start or the baseline"},
        {"[replaces]", "its blocks replace older ones, so the heap does not grow with them"},
        {"PEAK", "the site's share when its process's heap, or mappings, peaked"},
        {"ERROR", "of LIVE in a sampled trace, upward and with 95% confidence"},
        {canvas->options.text.unicode ? "↑" : "^",
         "a growing site: it has kept reaching new highs"},
        {"OVERHEAD", "what the probes cost the target, as a share of one core"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++) {
        page_print(page, STYLE_HEADING, " %s", lines[i][0]);
        page_indent(page, HELP_COLUMN);
        page_print(page, STYLE_PLAIN, "%s", lines[i][1]);
        page_end_line(page);
    }
}

static void print_stack(struct page *page, struct pane *pane, struct activity *activity,
                        const struct list *list, char **title)
{
    const struct activity_row *row = list_selection(list);

    if (!row || row->id != list->selected_id) {
        page_print(page, STYLE_PLAIN, "Its process has ended.");
        return;
    }

    site_list sites = activity_sites(activity, row);
    for (size_t i = 0; pane->stack_frames && i < sites.count; i++) {
        if (sites.items[i]->stack.frames == pane->stack_frames)
            pane->stack_index = i;
    }
    pane->stack_index = MIN(pane->stack_index, sites.count - 1);
    pane->stack_frames = sites.items[pane->stack_index]->stack.frames;
    *title = string_format("Stack %s of %s", format_count(pane->stack_index + 1).text,
                           format_count(sites.count).text);
    text_site(page, row->process, sites.items[pane->stack_index]);
    vector_free(&sites);
}

static void print_findings(struct sheet *sheet, const struct canvas *canvas)
{
    sheet->options.top = LISTED_FINDINGS;
    text_findings(&sheet->page);
    if (!canvas->activity->findings)
        page_print(&sheet->page, STYLE_PLAIN,
                   sheet->page.profile->sample_interval ? "Unknown, since the trace is sampled."
                                                        : "No bad free has been seen.");
    page_end_line(&sheet->page);
    text_warnings(&sheet->page);
}

static void print_resident(struct page *page, const struct canvas *canvas, const struct list *list)
{
    const struct profile_process *process =
        activity_resident_subject(canvas->activity, list->order.process);

    if (!process || !process->resident.end.is_known) {
        page_print(page, STYLE_PLAIN, "Resident memory has not been looked at yet.");
        return;
    }

    string_list growth = words_for_siteless_growth(process, false);

    text_resident(page, process, true);
    VECTOR_FOR_EACH(sentence, &growth) {
        page_print(page, STYLE_WARNING, "  ! %s", *sentence);
        page_end_line(page);
    }
    text_older(page, process, LISTED_CLASSES);
    string_list_free(&growth);
}

static void print_output(struct page *page, int file)
{
    AUTO_FREE char *text = memory_zeroed(OUTPUT_BYTES + 1, 1);
    off_t size = file < 0 ? 0 : lseek(file, 0, SEEK_END);
    ssize_t length = size > 0 ? pread(file, text, OUTPUT_BYTES, MAX(size - OUTPUT_BYTES, 0)) : 0;

    if (length <= 0)
        page_print(page, STYLE_FAINT, "Nothing has been written to the terminal.");
    for (ssize_t i = 0; i < length; i++)
        text[i] = (char)(!text[i] || text[i] == '\t' || text[i] == '\r' ? ' ' : text[i]);
    for (char *rest = text; rest && *rest;) {
        page_print(page, STYLE_PLAIN, "%s", strsep(&rest, "\n"));
        page_end_line(page);
    }
}

/* Later profiles have only what a scan has found lost, so its whole report is kept as text. */
void pane_note_scan(struct pane *pane, const struct canvas *canvas)
{
    struct sheet sheet;
    struct page *page = sheet_open(&sheet, canvas);

    text_report_write(page->out, page->profile, &sheet.options);
    free(pane->scan_report);
    pane->scan_report = text_buffer_close(&sheet.buffer);
    pane->kind = PANE_SCAN;
    pane->top = 0;
}

static char *print_pane(struct pane *pane, const struct canvas *canvas, const struct list *list,
                        char **title)
{
    struct sheet sheet;
    struct page *page = sheet_open(&sheet, canvas);

    if (pane->kind == PANE_STACK)
        print_stack(page, pane, canvas->activity, list, title);
    else if (pane->kind == PANE_FINDINGS)
        print_findings(&sheet, canvas);
    else if (pane->kind == PANE_RESIDENT)
        print_resident(page, canvas, list);
    else if (pane->kind == PANE_SCAN)
        fputs(pane->scan_report ?: "There has been no scan; s starts one.", page->out);
    else if (pane->kind == PANE_OUTPUT)
        print_output(page, canvas->options.command_output);
    else
        print_help(page, canvas);

    AUTO_FREE char *text = text_buffer_close(&sheet.buffer);
    return wrap_lines(text, canvas->width);
}

void pane_draw(struct pane *pane, struct canvas *canvas, const struct list *list)
{
    static const char *const titles[] = {[PANE_STACK] = "Stack",
                                         [PANE_FINDINGS] = "Findings",
                                         [PANE_RESIDENT] = "Resident memory",
                                         [PANE_SCAN] = "The last scan",
                                         [PANE_OUTPUT] = "The command's output",
                                         [PANE_HELP] = "Keys and columns"};
    AUTO_FREE char *title = NULL;
    AUTO_FREE char *text = print_pane(pane, canvas, list, &title);
    const char *line = text + strspn(text, "\n");
    size_t room = canvas->page_rows = MAX(canvas->height, 4) - 3;
    size_t count = 0;

    for (const char *at = line; *at; at += *at == '\n', count++)
        at = strchrnul(at, '\n');

    /* The output stays at its end for as long as the user leaves it there. */
    size_t last_top = MAX(count, room) - room;
    size_t top = MIN(pane->top, last_top);
    pane->top = pane->kind == PANE_OUTPUT && top == last_top ? SIZE_MAX : top;
    pane->last_top = last_top;

    AUTO_FREE char *heading =
        last_top ? string_format(" %s, lines %zu to %zu of %zu", title ?: titles[pane->kind],
                                 top + 1, top + room, count)
                 : string_format(" %s", title ?: titles[pane->kind]);
    terminal_draw(canvas->terminal, 1, heading, LOOK_TITLES);
    for (size_t i = 0; i < top; i++)
        line = strchr(line, '\n') + 1;
    for (size_t row = 0; row < room && *line; row++)
        line = terminal_draw(canvas->terminal, row + 2, line, LOOK_PLAIN);
}

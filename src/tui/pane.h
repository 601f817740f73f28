/*
 * The pages that cover the list: a stack, the findings, resident memory, a scan, the command's
 * output, and help.
 */
#pragma once

#include "tui/list.h"

enum pane_kind {
    PANE_NONE,
    PANE_STACK,
    PANE_FINDINGS,
    PANE_RESIDENT,
    PANE_SCAN,
    PANE_OUTPUT,
    PANE_HELP,
};

struct pane {
    enum pane_kind kind;
    size_t top; /* the first line that is shown; SIZE_MAX follows the end */
    size_t last_top;
    size_t stack_index;
    const uint32_t *stack_frames; /* finds the shown stack again when the order changes */
    char *scan_report;
};

void pane_draw(struct pane *pane, struct canvas *canvas, const struct list *list);
/* Keeps the report of the present profile, which has been scanned, and shows it. */
void pane_note_scan(struct pane *pane, const struct canvas *canvas);

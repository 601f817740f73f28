/* The screen's first line, with the run's state, and its last, with the keys or a message. */
#pragma once

#include "tui/pane.h"

struct bars {
    bool paused;   /* the user has frozen the display */
    char *message; /* NULL if there is none */
    uint64_t message_ns;
};

/* Shows a copy of the message for a few seconds. NULL takes it away. */
void bars_say(struct bars *bars, const char *message);
void bars_draw(struct bars *bars, const struct canvas *canvas, const struct list *list,
               enum pane_kind pane);

/* The parts of the screen, and what each key does to them. Keys follow htop's where it has one. */
#pragma once

#include "tui/bars.h"
#include "tui/list.h"
#include "tui/pane.h"

struct view {
    struct canvas canvas;
    struct list list;
    struct pane pane;
    struct bars bars;
    struct screen_wishes wishes;
};

void view_press(struct view *view, int key);

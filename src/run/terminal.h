/* Fits text to the terminal or the file that it goes to. */
#pragma once

#include "report/text_report.h"

/* Chooses colour, characters and width for the descriptor, which may be -1. */
void terminal_fit(struct text_options *text, int descriptor);

/*
 * After an attach, a full cache looks like a leak: its new blocks are seen, and the older ones that
 * they replace are not. This finds the lines whose gain the heap as a whole has not made.
 */
#pragma once

#include "analysis/line_gains.h"

void replacement_find(struct line_gains *gains);

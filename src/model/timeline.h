/*
 * Memory over time, in a bounded number of points. Each point is the highest moment of its
 * interval, so a spike survives; when the points run out, the interval doubles. A zeroed timeline
 * is empty.
 */
#pragma once

#include "base/vector.h"
#include "model/figures.h"

enum {
    TIMELINE_MAX_POINTS = 512
};

typedef VECTOR(struct timeline_point) timeline_points;

struct timeline {
    timeline_points points;
    unsigned doublings;
};

void timeline_record(struct timeline *timeline, struct timeline_point point);
void timeline_free(struct timeline *timeline);

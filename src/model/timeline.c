#include "model/timeline.h"

enum {
    FIRST_INTERVAL_BITS = 20 /* about a millisecond */
};

static uint64_t interval_of(const struct timeline *timeline, const struct timeline_point *point)
{
    return point->time_ns >> (FIRST_INTERVAL_BITS + timeline->doublings);
}

/* Threads read the clock before their turn in the ring, so times can step back a little. */
static inline bool merge(const struct timeline *timeline, struct timeline_point *last,
                         struct timeline_point point)
{
    if (interval_of(timeline, &point) > interval_of(timeline, last))
        return false;
    if (timeline_point_heap(&point) > timeline_point_heap(last) ||
        (timeline_point_heap(&point) == timeline_point_heap(last) &&
         point.mapped_bytes >= last->mapped_bytes)) {
        if (point.time_ns < last->time_ns)
            point.time_ns = last->time_ns;
        *last = point;
    }
    return true;
}

static void double_interval(struct timeline *timeline)
{
    struct timeline_point *points = timeline->points.items;
    size_t last = 0;

    timeline->doublings++;
    for (size_t i = 1; i < timeline->points.count; i++) {
        if (!merge(timeline, &points[last], points[i]))
            points[++last] = points[i];
    }
    timeline->points.count = last + 1;
}

/* Kept out of line, so that what nearly every event does is small enough to be inlined. */
__attribute__((noinline)) static void add_point(struct timeline *timeline,
                                                struct timeline_point point)
{
    vector_push(&timeline->points, point);
    while (timeline->points.count >= TIMELINE_MAX_POINTS)
        double_interval(timeline);
}

void timeline_record(struct timeline *timeline, struct timeline_point point)
{
    if (!timeline->points.count || !merge(timeline, vector_last(&timeline->points), point))
        add_point(timeline, point);
}

void timeline_free(struct timeline *timeline)
{
    vector_free(&timeline->points);
}

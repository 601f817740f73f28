#include "model/resident.h"

#include <math.h>

const char *const heap_keeper_names[KEEPER_COUNT] = {"none", "glibc", "jemalloc", "tcmalloc",
                                                     "mimalloc"};
const char *const runtime_names[RUNTIME_COUNT] = {"none", "java", "node", "dotnet", "go", "python"};

static struct resident_point point_of(const struct resident *resident)
{
#define COPY_FIELD(member, ...) .member = resident->member,
    return (struct resident_point){.knows_free = resident->knows_free,
                                   .heap_free = resident->heap_free,
                                   RESIDENT_SPLIT_FIELDS(COPY_FIELD)};
#undef COPY_FIELD
}

/* Twice the area between the curve through three values, and the line that skips the middle one. */
static double bend_of(const struct resident_point *middle, uint64_t before, uint64_t value,
                      uint64_t after)
{
    double to_middle = (double)(middle->time_ns - middle[-1].time_ns);
    double to_after = (double)(middle[1].time_ns - middle[-1].time_ns);

    return fabs(((double)value - (double)before) * to_after -
                ((double)after - (double)before) * to_middle);
}

static void drop_flattest(resident_points *points)
{
    struct resident_point *flattest = NULL;
    double least = INFINITY;

    for (struct resident_point *at = points->items + 1; at < vector_last(points); at++) {
        double bend = bend_of(at, at[-1].total, at->total, at[1].total) +
                      bend_of(at, at[-1].heap, at->heap, at[1].heap) +
                      bend_of(at, at[-1].heap_free, at->heap_free, at[1].heap_free);

        if (bend < least) {
            least = bend;
            flattest = at;
        }
    }
    memmove(flattest, flattest + 1, (size_t)(vector_last(points) - flattest) * sizeof(*flattest));
    points->count--;
}

void resident_points_add(resident_points *points, const struct resident *resident)
{
    if (!resident->is_known || (points->count && resident->time_ns <= vector_last(points)->time_ns))
        return;
    if (points->count == RESIDENT_MAX_POINTS)
        drop_flattest(points);
    vector_push(points, point_of(resident));
}

static resident_parts copy_parts(const resident_parts *parts)
{
    resident_parts copy = {0};

    VECTOR_FOR_EACH(part, parts)
        vector_push(&copy,
                    (struct resident_part){string_copy(part->name), part->place, part->bytes});
    return copy;
}

struct resident resident_copy(const struct resident *resident)
{
    struct resident copy = *resident;

    copy.mappings = copy_parts(&resident->mappings);
    copy.open_files = copy_parts(&resident->open_files);
    copy.gaps = string_list_copy(&resident->gaps);
    return copy;
}

void resident_free(struct resident *resident)
{
    resident_parts_free(&resident->mappings);
    resident_parts_free(&resident->open_files);
    string_list_free(&resident->gaps);
    *resident = (struct resident){0};
}

void resident_parts_offer(resident_parts *parts, const char *name, uint64_t place, uint64_t bytes)
{
    if (parts->count == RESIDENT_MAX_PARTS) {
        if (bytes <= vector_last(parts)->bytes)
            return;
        free(parts->items[--parts->count].name);
    }

    struct resident_part part = {string_copy(name), place, bytes};
    size_t index = parts->count;

    vector_push(parts, part);
    for (; index > 0 && parts->items[index - 1].bytes < bytes; index--)
        parts->items[index] = parts->items[index - 1];
    parts->items[index] = part;
}

void resident_parts_free(resident_parts *parts)
{
    VECTOR_FOR_EACH(part, parts)
        free(part->name);
    vector_free(parts);
}

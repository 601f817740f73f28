/* Growable arrays. A zeroed vector is empty. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

#define VECTOR_FOR_EACH(item, vector)                                                              \
    for (__typeof__((vector)->items[0]) *(item) = (vector)->items;                                 \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

static inline void *vector_make_room(void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (items && count <= *capacity)
        return items;
    *capacity = count + count / 2 + 4;
    return memory_resize(items, *capacity, item_size);
}

#define vector_reserve(vector, wanted)                                                             \
    ((vector)->items = vector_make_room((vector)->items, &(vector)->capacity, (wanted),            \
                                        sizeof((vector)->items[0])))

#define vector_push(vector, ...)                                                                   \
    ({                                                                                             \
        __typeof__((vector)->items[0]) pushed_ = __VA_ARGS__;                                      \
        vector_reserve((vector), (vector)->count + 1);                                             \
        (vector)->items[(vector)->count++] = pushed_;                                              \
    })

#define vector_append(vector, source, length)                                                      \
    ({                                                                                             \
        size_t appended_ = (length);                                                               \
        vector_reserve((vector), (vector)->count + appended_);                                     \
        if (appended_)                                                                             \
            memcpy((vector)->items + (vector)->count, (source),                                    \
                   appended_ * sizeof((vector)->items[0]));                                        \
        (vector)->count += appended_;                                                              \
    })

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

/* Moves the last item into the gap. */
#define vector_remove(vector, item) (*(item) = (vector)->items[--(vector)->count])

#define vector_sort(vector, compare)                                                               \
    ({                                                                                             \
        if ((vector)->count)                                                                       \
            qsort((vector)->items, (vector)->count, sizeof((vector)->items[0]), (compare));        \
    })

/* In a vector sorted by `field`: the last item where it is at most `value`, or NULL. */
#define vector_floor(vector, field, value)                                                         \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (vector)->count; low_ < high_;) {                                      \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            if ((vector)->items[middle_].field <= (value))                                         \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_ ? &(vector)->items[low_ - 1] : NULL;                                                  \
    })

#define vector_free(vector)                                                                        \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* For comparators: negative, zero or positive. */
#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

typedef VECTOR(char *) string_list;

static inline void string_list_free(string_list *list)
{
    VECTOR_FOR_EACH(text, list)
        free(*text);
    vector_free(list);
}

static inline string_list string_list_copy(const string_list *list)
{
    string_list copy = {0};

    VECTOR_FOR_EACH(text, list)
        vector_push(&copy, string_copy(*text));
    return copy;
}

static inline bool string_list_has(const string_list *list, const char *text)
{
    VECTOR_FOR_EACH(known, list) {
        if (strcmp(*known, text) == 0)
            return true;
    }
    return false;
}

/* Adds a copy of `text`, unless the list has it. */
static inline void string_list_add_once(string_list *list, const char *text)
{
    if (!string_list_has(list, text))
        vector_push(list, string_copy(text));
}

/* Frees the strings for which `is_unwanted` holds. The others keep their order. */
static inline void string_list_remove_if(string_list *list,
                                         bool (*is_unwanted)(const char *text, const void *context),
                                         const void *context)
{
    size_t kept = 0;

    VECTOR_FOR_EACH(text, list) {
        if (is_unwanted(*text, context))
            free(*text);
        else
            list->items[kept++] = *text;
    }
    list->count = kept;
}

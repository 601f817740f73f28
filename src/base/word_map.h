/*
 * A hash table of records of one type, whose first member is a nonzero 64-bit key. A map of plain
 * uint64_t is a set. Adding or removing a record may move the others. A zeroed map is empty.
 */
#pragma once

#include "base/word_table.h"

/* `record_type` is never read. It only tells the macros below what the records are. */
#define WORD_MAP(type)                                                                             \
    union {                                                                                        \
        struct word_table table;                                                                   \
        __typeof__(type) *record_type;                                                             \
    }

typedef WORD_MAP(uint64_t) word_set;

#define WORD_MAP_CALL(function, map, argument)                                                     \
    ((__typeof__(*(map)->record_type) *)function(&(map)->table, sizeof(*(map)->record_type),       \
                                                 (argument)))

/* The loop's body must neither add a record nor remove one. */
#define WORD_MAP_FOR_EACH(record, map)                                                             \
    for (__typeof__(*(map)->record_type) *(record) =                                               \
             WORD_MAP_CALL(word_table_following, map, NULL);                                       \
         (record); (record) = WORD_MAP_CALL(word_table_following, map, record))

#define word_map_count(map) ((map)->table.count)

/* The record with this key, or NULL. */
#define word_map_find(map, key) WORD_MAP_CALL(word_table_find, map, key)

/* Finds the record, or adds one that is zero but for its key. */
#define word_map_obtain(map, key) WORD_MAP_CALL(word_table_obtain, map, key)

/* For a walk in several calls. It starts from `*index` = 0, and gives NULL at the end. */
#define word_map_next(map, index) WORD_MAP_CALL(word_table_next, map, index)

/* Takes a record that has been found in the map. */
#define word_map_remove(map, record)                                                               \
    ({                                                                                             \
        __typeof__(*(map)->record_type) *removed_ = (record);                                      \
        word_table_remove(&(map)->table, sizeof(*removed_), removed_);                             \
    })

/* Call it before adding the records of another map. */
#define word_map_reserve(map, more)                                                                \
    word_table_reserve(&(map)->table, sizeof(*(map)->record_type), (more))

#define word_map_copy(map)                                                                         \
    ((__typeof__(*(map))){word_table_copy(&(map)->table, sizeof(*(map)->record_type))})

#define word_map_free(map) word_table_free(&(map)->table)

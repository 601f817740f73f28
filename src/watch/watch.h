/* --watch: an event and conditions on it. docs/watches.md has the grammar. */
#pragma once

#include "base/error.h"
#include "model/occurrence.h"
#include "profile/profile.h"

enum {
    MAX_WATCHES = 64
};

/* After the labels. */
enum {
    FIELD_FUNCTION = LABEL_COUNT,
    FIELD_ID,
    FIELD_SIZE,
    FIELD_COUNT,
};

/* The outcomes of a comparison that satisfy a condition. A pattern that does not match is less. */
enum {
    ACCEPTS_LESS = 1,
    ACCEPTS_EQUAL = 2,
    ACCEPTS_GREATER = 4,
};

struct condition {
    unsigned field;
    unsigned accepts;
    uint64_t number;
    char *pattern;
};

struct watch {
    const char *text; /* borrowed */
    enum occurrence_kind kind;
    VECTOR(struct condition) conditions;
};

typedef VECTOR(struct watch) watch_list;

enum watch_action {
    ACTION_LOG,
    ACTION_STOP,
    ACTION_RUN,
};

struct watches {
    watch_list list;
    enum watch_action action;
    const char *command;
};

extern const char *const occurrence_names[OCCURRENCE_KIND_COUNT];
extern const char *const watch_field_names[FIELD_COUNT];

/* parse.c. The texts must outlive the watches. */
bool watches_add(struct watches *watches, const char *text, struct error *error);
bool watches_set_action(struct watches *watches, const char *text, struct error *error);
void watches_free(struct watches *watches);

/* match.c. A set of watches has a bit for each. */
unsigned watches_kinds(const struct watches *watches);
bool watches_use_field(const struct watches *watches, unsigned field);

/* Those that match in all but their functions, and those whose functions match. */
uint64_t watches_match(const struct watches *watches, const struct occurrence *occurrence);
uint64_t watches_match_stack(const struct watches *watches, const struct profile_frame *frames,
                             const struct profile_stack *stack);

struct match {
    const struct watch *watch;
    const struct occurrence *occurrence;
    uint32_t pid;
    const char *comm;
    const struct profile_frame *frames;
    struct profile_stack stack;
    struct profile_stack allocated_at;
};

/* line.c: one line of JSON, with its newline. The caller frees it. */
char *match_line(const struct match *match);

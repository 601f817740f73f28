/*
 * watch/ parses the expressions of --watch, matches them against what a ledger tells, and describes
 * a match. A watch is an event and conditions on it; docs/watches.md has the grammar. hook.h runs
 * the command of --on-match.
 */
#pragma once

#include "base/error.h"
#include "model/occurrence.h"
#include "profile/profile.h"

enum {
    MAX_WATCHES = 64
};

/* What a condition can test. The labels come first, under their own numbers. */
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

/* The watches that match, leaving aside their conditions on functions, which need a named stack. */
uint64_t watches_match(const struct watches *watches, const struct occurrence *occurrence);
/* The watches whose conditions on functions hold for this stack. */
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

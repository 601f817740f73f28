/* Reads suppressions in LeakSanitizer's format and in valgrind's. One file may have both. */
#pragma once

#include "analysis/stack_rules.h"
#include "base/error.h"

/* As `unused_suppressions` lists the second kind of pattern. */
#define FINDING_PATTERN_PREFIX "finding:"

/* A zeroed list is empty. */
struct suppressions {
    string_list patterns;         /* of the lines leak:PATTERN */
    string_list finding_patterns; /* of the lines finding:PATTERN */
    VECTOR(struct stack_rule) rules;
};

/* These two add to the list. */
bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *error);
bool suppressions_parse(struct suppressions *suppressions, const char *text, size_t size,
                        struct error *error);
/* The same for what a program has built in, where a line that makes no sense is passed over. */
void suppressions_parse_leniently(struct suppressions *suppressions, const char *text);
void suppressions_free(struct suppressions *suppressions);

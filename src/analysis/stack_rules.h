/* An entry of a valgrind suppression file: the frames that a stack begins with. */
#pragma once

#include "analysis/folding.h"

enum step_kind {
    STEP_FUNCTION,  /* fun: */
    STEP_OBJECT,    /* obj: */
    STEP_SOURCE,    /* src: */
    STEP_ANY,       /* ..., for any number of frames */
    STEP_LIBRARIES, /* lib:..., for any number of frames that are not of the user's code */
};

struct rule_step {
    enum step_kind kind;
    char *pattern; /* in which * and ? are special */
    uint32_t line; /* for STEP_SOURCE, or 0 for any */
};

enum {
    RULE_MAX_STEPS = 63 /* further ones are not compared */
};

struct stack_rule {
    unsigned verdicts; /* the leaks that it is for, as a bit for each enum reachability */
    unsigned findings; /* likewise for enum finding_kind */
    VECTOR(struct rule_step) steps;
};

/* What is known of one profile's frames. The caller sets the profile, and zeroes the rest. */
struct rule_matcher {
    const struct profile *profile;
    struct folding *folding;
};

bool stack_rule_matches_site(struct rule_matcher *matcher, const struct stack_rule *rule,
                             const struct profile_site *site);
bool stack_rule_matches_finding(struct rule_matcher *matcher, const struct stack_rule *rule,
                                const struct profile_finding *finding);
/* Whether its stack begins in a function of the heap, which a rule then names first. */
bool stack_rule_names_heap_call(const struct profile_finding *finding);

/* Whether lib:... may stand for this frame. */
bool stack_rule_is_of_library(struct rule_matcher *matcher, uint32_t index);

void stack_rule_free(struct stack_rule *rule);
void rule_matcher_free(struct rule_matcher *matcher);

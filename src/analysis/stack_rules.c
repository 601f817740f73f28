#include "analysis/stack_rules.h"

#include "base/text.h"

/*
 * valgrind's stacks begin in its own copy of the function that was called. memtrace's begin in the
 * caller, so a rule's first step is compared with the names that this function may have.
 */
static const struct {
    enum call_kind kind;
    const char *name;
} heap_functions[] = {
    {CALL_MALLOC, "malloc"},
    {CALL_CALLOC, "calloc"},
    {CALL_REALLOC, "realloc"},
    {CALL_REALLOC, "malloc"},
    {CALL_MEMALIGN, "memalign"},
    {CALL_MEMALIGN, "posix_memalign"},
    {CALL_MEMALIGN, "aligned_alloc"},
    {CALL_MEMALIGN, "valloc"},
    {CALL_NEW, "_Znwm"},
    {CALL_NEW, "_ZnwmRKSt9nothrow_t"},
    {CALL_NEW, "_ZnwmSt11align_val_t"},
    {CALL_NEW, "_ZnwmSt11align_val_tRKSt9nothrow_t"},
    {CALL_NEW_ARRAY, "_Znam"},
    {CALL_NEW_ARRAY, "_ZnamRKSt9nothrow_t"},
    {CALL_NEW_ARRAY, "_ZnamSt11align_val_t"},
    {CALL_NEW_ARRAY, "_ZnamSt11align_val_tRKSt9nothrow_t"},
    {CALL_FREE, "free"},
    {CALL_FREE, "realloc"},
    {CALL_DELETE, "_ZdlPv"},
    {CALL_DELETE, "_ZdlPvm"},
    {CALL_DELETE, "_ZdlPvSt11align_val_t"},
    {CALL_DELETE, "_ZdlPvmSt11align_val_t"},
    {CALL_DELETE_ARRAY, "_ZdaPv"},
    {CALL_DELETE_ARRAY, "_ZdaPvm"},
};

/* Unlike in a shell's patterns, brackets and backslashes stand for themselves. */
static bool glob_matches(const char *pattern, const char *text)
{
    const char *after_star = NULL;
    const char *retry = NULL;

    while (text && *text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == '?' || *pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return text && !pattern[strspn(pattern, "*")];
}

/* --fold is left out, so that an entry means the same with any options. */
static struct folding *folding_of(struct rule_matcher *matcher)
{
    static const struct folding_options usual;

    matcher->folding = matcher->folding ?: folding_create(matcher->profile, &usual);
    return matcher->folding;
}

static const char *without_underscores(const char *name)
{
    return name + strspn(name, "_");
}

static bool is_below_main(const struct profile_frame *frame)
{
    return frame->function
               ? text_starts_with(frame->function, "__libc_start_") ||
                     strcmp(frame->function, "_start") == 0
               : frame->module && text_starts_with(path_basename(frame->module), "libc.so");
}

/* valgrind may choose another alias, and glibc starts its threads by clone under it. */
static bool is_same_of_system(const char *pattern, const char *name)
{
    pattern = without_underscores(pattern);
    name = without_underscores(name);
    return strcmp(pattern, name) == 0 ||
           (strcmp(pattern, "clone") == 0 && strcmp(name, "clone3") == 0);
}

/* valgrind knows an inlined function by its bare name. */
static bool matches_function(struct rule_matcher *matcher, const char *pattern, uint32_t index)
{
    const struct profile_frame *frame = &matcher->profile->frames.items[index];

    if (strcmp(pattern, "(below main)") == 0)
        return is_below_main(frame);
    if (!frame->function)
        return glob_matches(pattern, "???");
    if (glob_matches(pattern, frame->symbol) || glob_matches(pattern, frame->function))
        return true;

    const char *name = folding_name(folding_of(matcher), index);
    const char *scope_end = strrchr(name, ':');

    return glob_matches(pattern, name) ||
           (frame->inlined && scope_end && glob_matches(pattern, scope_end + 1)) ||
           (frame->module && path_is_of_system(frame->module) && is_same_of_system(pattern, name));
}

/* /lib and /usr/lib are one folder on most systems. */
static bool matches_object(const char *pattern, const char *module)
{
    const size_t skipped = strlen("/usr");

    return glob_matches(pattern, module ?: "???") ||
           (module && text_starts_with(module, "/usr/") &&
            glob_matches(pattern, module + skipped)) ||
           (text_starts_with(pattern, "/usr/") && glob_matches(pattern + skipped, module));
}

static bool matches_frame(struct rule_matcher *matcher, const struct rule_step *step,
                          uint32_t index)
{
    const struct profile_frame *frame = &matcher->profile->frames.items[index];

    if (step->kind == STEP_FUNCTION)
        return matches_function(matcher, step->pattern, index);
    if (step->kind == STEP_OBJECT)
        return matches_object(step->pattern, frame->module);
    return frame->file && (!step->line || step->line == frame->line) &&
           (glob_matches(step->pattern, path_basename(frame->file)) ||
            glob_matches(step->pattern, frame->file));
}

/* `kinds` has a bit for each enum call_kind that the call may be of. */
static bool matches_heap_function(const struct rule_step *step, unsigned kinds)
{
    if (step->kind == STEP_OBJECT)
        return strstr(step->pattern, "vgpreload") ||
               glob_matches(step->pattern, "/usr/lib/valgrind/vgpreload_memcheck.so");
    if (step->kind == STEP_SOURCE)
        return glob_matches(step->pattern, "vg_replace_malloc.c");
    for (size_t i = 0; i < ARRAY_LENGTH(heap_functions); i++) {
        if ((kinds >> heap_functions[i].kind & 1) &&
            glob_matches(step->pattern, heap_functions[i].name))
            return true;
    }
    return false;
}

bool stack_rule_is_of_library(struct rule_matcher *matcher, uint32_t index)
{
    return folding_ownership(folding_of(matcher), index) != OWNER_USER;
}

/* A set of places in a rule has a bit for each number of steps that may have been matched. */
static uint64_t pass_ellipses(const struct stack_rule *rule, uint64_t places)
{
    for (size_t i = 0; i < rule->steps.count; i++) {
        if (rule->steps.items[i].kind >= STEP_ANY)
            places |= (places >> i & 1) << (i + 1);
    }
    return places;
}

/* The frame is that of a heap function if `kinds` is not 0, and else the one at `index`. */
static uint64_t advance(struct rule_matcher *matcher, const struct stack_rule *rule,
                        uint64_t places, unsigned kinds, uint32_t index)
{
    uint64_t next = 0;

    for (size_t i = 0; i < rule->steps.count && places >> i; i++) {
        const struct rule_step *step = &rule->steps.items[i];

        if (!(places >> i & 1))
            continue;
        if (step->kind >= STEP_ANY)
            next |= (uint64_t)(step->kind == STEP_ANY || kinds ||
                               stack_rule_is_of_library(matcher, index))
                    << i;
        else if (kinds ? matches_heap_function(step, kinds) : matches_frame(matcher, step, index))
            next |= UINT64_C(2) << i;
    }
    return pass_ellipses(rule, next);
}

/* Whoever wrote the rule may have had no debug information for the system's libraries. */
static bool matches_stack(struct rule_matcher *matcher, const struct stack_rule *rule,
                          unsigned kinds, const struct profile_stack *stack)
{
    uint64_t places = pass_ellipses(rule, 1);
    bool is_in_operator = true;

    if (kinds && !(places >> rule->steps.count))
        places = advance(matcher, rule, places, kinds, 0);
    /* valgrind's realloc calls its malloc when it is given NULL. */
    if (kinds >> CALL_REALLOC & 1)
        places |= advance(matcher, rule, places & 2, 1U << CALL_FREE, 0);
    for (size_t depth = 0; places && !(places >> rule->steps.count) && depth < stack->depth;
         depth++) {
        const struct profile_frame *frame = profile_frame_at(matcher->profile, stack, depth);

        is_in_operator &= profile_frame_is_operator(frame);

        bool is_optional =
            is_in_operator || (frame->inlined && frame->module && path_is_of_system(frame->module));
        places =
            advance(matcher, rule, places, 0, stack->frames[depth]) | (is_optional ? places : 0);
    }
    return places >> rule->steps.count;
}

bool stack_rule_matches_site(struct rule_matcher *matcher, const struct stack_rule *rule,
                             const struct profile_site *site)
{
    const unsigned any = 1U << CALL_MALLOC | 1U << CALL_CALLOC | 1U << CALL_REALLOC |
                         1U << CALL_MEMALIGN | 1U << CALL_NEW | 1U << CALL_NEW_ARRAY;

    return matches_stack(matcher, rule,
                         site->storage != STORAGE_MALLOC ? 0
                         : site->allocated_by            ? 1U << site->allocated_by
                                                         : any,
                         &site->stack);
}

bool stack_rule_names_heap_call(const struct profile_finding *finding)
{
    return finding->figures.kind <= FINDING_MISMATCHED_FREE && !finding->figures.given_pool;
}

bool stack_rule_matches_finding(struct rule_matcher *matcher, const struct stack_rule *rule,
                                const struct profile_finding *finding)
{
    const unsigned any = 1U << CALL_FREE | 1U << CALL_DELETE | 1U << CALL_DELETE_ARRAY;

    return (rule->findings >> finding->figures.kind & 1) &&
           matches_stack(matcher, rule, stack_rule_names_heap_call(finding) ? any : 0,
                         profile_finding_stack(finding));
}

void stack_rule_free(struct stack_rule *rule)
{
    VECTOR_FOR_EACH(step, &rule->steps)
        free(step->pattern);
    vector_free(&rule->steps);
}

void rule_matcher_free(struct rule_matcher *matcher)
{
    folding_destroy(matcher->folding);
}

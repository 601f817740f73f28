#include "analysis/short_name.h"
#include "analysis/suppressions.h"
#include "watch/watch.h"

unsigned watches_kinds(const struct watches *watches)
{
    unsigned kinds = 0;

    VECTOR_FOR_EACH(watch, &watches->list)
        kinds |= 1U << watch->kind;
    return kinds;
}

bool watches_use_field(const struct watches *watches, unsigned field)
{
    VECTOR_FOR_EACH(watch, &watches->list) {
        VECTOR_FOR_EACH(condition, &watch->conditions) {
            if (condition->field == field)
                return true;
        }
    }
    return false;
}

static bool accepts_outcome(const struct condition *condition, bool is_equal)
{
    return condition->accepts & (is_equal ? ACCEPTS_EQUAL : ACCEPTS_LESS);
}

static bool accepts_text(const struct condition *condition, const char *text)
{
    return text && accepts_outcome(condition, suppression_matches(condition->pattern, text));
}

static bool accepts_number(const struct condition *condition, uint64_t number)
{
    return condition->accepts >> (ORDER(number, condition->number) + 1) & 1;
}

static bool holds(const struct condition *condition, const struct occurrence *occurrence)
{
    switch (condition->field) {
    case FIELD_FUNCTION:
        return true;
    case FIELD_ID:
        return occurrence->block_id && accepts_number(condition, occurrence->block_id);
    case FIELD_SIZE:
        return accepts_number(condition, occurrence->size);
    default:
        return accepts_text(condition, occurrence->labels.of[condition->field]) ||
               (condition->field == LABEL_ORIGIN && accepts_text(condition, occurrence->to_origin));
    }
}

uint64_t watches_match(const struct watches *watches, const struct occurrence *occurrence)
{
    uint64_t matching = 0;

    VECTOR_FOR_EACH(watch, &watches->list) {
        bool matches = watch->kind == occurrence->kind;

        VECTOR_FOR_EACH(condition, &watch->conditions)
            matches = matches && holds(condition, occurrence);
        matching |= (uint64_t)matches << (watch - watches->list.items);
    }
    return matching;
}

static bool has_function(const char *pattern, const struct profile_frame *frames,
                         const struct profile_stack *stack)
{
    for (size_t depth = 0; depth < stack->depth; depth++) {
        const char *function = frames[stack->frames[depth]].function;
        AUTO_FREE char *name = function ? short_name(function) : NULL;

        if (suppression_matches(pattern, function) || suppression_matches(pattern, name))
            return true;
    }
    return false;
}

uint64_t watches_match_stack(const struct watches *watches, const struct profile_frame *frames,
                             const struct profile_stack *stack)
{
    uint64_t matching = 0;

    VECTOR_FOR_EACH(watch, &watches->list) {
        bool matches = true;

        VECTOR_FOR_EACH(condition, &watch->conditions) {
            if (matches && condition->field == FIELD_FUNCTION)
                matches =
                    stack->depth &&
                    accepts_outcome(condition, has_function(condition->pattern, frames, stack));
        }
        matching |= (uint64_t)matches << (watch - watches->list.items);
    }
    return matching;
}

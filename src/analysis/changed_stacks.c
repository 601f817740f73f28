#include "analysis/changed_stacks.h"

struct stack_matcher stack_matcher_create(const struct diff *diff)
{
    const struct profile *const *profiles = diff->request.profiles;
    const char *starts[] = {profiles[SIDE_OLD]->started_at, profiles[SIDE_NEW]->started_at};
    struct stack_matcher matcher = {diff, .is_one_run = starts[0] && starts[1] &&
                                                        strcmp(starts[0], starts[1]) == 0};

    for (enum side side = 0; side < SIDE_COUNT; side++)
        matcher.frame_labels[side] = memory_zeroed(profiles[side]->frames.count, sizeof(uint32_t));
    return matcher;
}

void stack_matcher_free(struct stack_matcher *matcher)
{
    interner_free(&matcher->labels);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        free(matcher->frame_labels[side]);
}

/* A line or an offset counts only where the code is known to be the same on both sides. */
static uint32_t label_of(struct stack_matcher *matcher, enum side side, uint32_t index)
{
    const struct diff *diff = matcher->diff;
    const struct profile_frame *frame = &diff->request.profiles[side]->frames.items[index];
    uint32_t *label = &matcher->frame_labels[side][index];

    if (*label)
        return *label;

    bool is_same_code = !diff->rebuilt && (frame->build_id || matcher->is_one_run);
    const char *name = folding_name(diff->foldings[side], index);
    AUTO_FREE char *module = name ? NULL : diff_module_name(frame);
    uint64_t position = !is_same_code                            ? 0
                        : name && frame->kind == FRAME_GENERATED ? frame->line
                                                                 : frame->line ?: frame->offset;
    AUTO_FREE char *text = string_format("%llx %s", (unsigned long long)position, name ?: module);

    return *label = interner_add(&matcher->labels, text, strlen(text)) + 1;
}

static void add_side(struct stack_matcher *matcher, enum side side, const struct place *place,
                     struct interner *known, stack_changes *changes)
{
    VECTOR(uint32_t) path = {0};

    for (uint32_t next = place->first_site; next;) {
        const struct place_site *each = &matcher->diff->sites[side].items[next - 1];
        const struct profile_stack *stack = &each->site->stack;

        path.count = 0;
        vector_push(&path, stack->complete);
        for (size_t depth = 0; depth < stack->depth; depth++)
            vector_push(&path, label_of(matcher, side, stack->frames[depth]));

        size_t index = interner_add(known, path.items, path.count * sizeof(*path.items));
        if (index >= changes->count)
            vector_push(changes, (struct stack_change){0});

        struct stack_change *change = &changes->items[index];
        change->weights[side] += each->weight;
        if (!change->sites[side] || each->weight >= change->sites[side]->weight)
            change->sites[side] = each;
        next = each->next;
    }
    vector_free(&path);
}

/* `sign` is 1 to put the largest gain first, and -1 for the largest loss. */
static int compare(const struct stack_change *a, const struct stack_change *b, int sign)
{
    return ORDER(!stack_change_amount(a), !stack_change_amount(b))
               ?: sign * ORDER(stack_change_amount(b), stack_change_amount(a))
               ?: ORDER(b->weights[SIDE_NEW], a->weights[SIDE_NEW])
               ?: ORDER(a->sites[stack_change_side(a)]->site->number,
                        b->sites[stack_change_side(b)]->site->number);
}

static int compare_gains(const void *left, const void *right)
{
    return compare(left, right, 1);
}

static int compare_losses(const void *left, const void *right)
{
    return compare(left, right, -1);
}

stack_changes stack_changes_of(struct stack_matcher *matcher, const struct change *change)
{
    struct interner known = {0};
    stack_changes changes = {0};

    for (enum side side = 0; side < SIDE_COUNT; side++)
        add_side(matcher, side, &change->sides[side], &known, &changes);
    interner_free(&known);
    vector_sort(&changes, change_amount(change) < 0 ? compare_losses : compare_gains);
    return changes;
}

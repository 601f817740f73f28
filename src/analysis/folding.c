#include "analysis/folding.h"

#include <inttypes.h>

#include "analysis/python_code.h"
#include "analysis/short_name.h"
#include "base/text.h"

enum {
    /* In a stripped file a wrapper's own helpers have no names. This many may lie inside one. */
    MAX_NAMELESS_HELPERS = 3
};

struct frame_notes {
    const char *name;
    enum ownership ownership;
    bool known;
    bool may_be_users;
    bool is_rust_allocator;
};

struct folding {
    const struct profile *profile;
    const struct folding_options *options;
    VECTOR(struct frame_notes) frames;
    struct interner names;
    bool has_users_code;
    bool has_rust_allocator;
    bool has_python;
};

struct folding *folding_create(const struct profile *profile, const struct folding_options *options)
{
    struct folding *folding = memory_zeroed(1, sizeof(*folding));

    folding->options = options;
    folding_move_to(folding, profile);
    return folding;
}

void folding_move_to(struct folding *folding, const struct profile *profile)
{
    folding->profile = profile;
    while (folding->frames.count < profile->frames.count) {
        const struct profile_frame *frame = &profile->frames.items[folding->frames.count];
        struct frame_notes notes = {.may_be_users = frame_may_be_users(frame),
                                    .is_rust_allocator = frame_is_rust_allocator(frame)};

        vector_push(&folding->frames, notes);
        folding->has_users_code |= notes.may_be_users;
        folding->has_rust_allocator |= notes.is_rust_allocator;
        folding->has_python |= frame->kind == FRAME_PYTHON;
    }
}

void folding_destroy(struct folding *folding)
{
    if (!folding)
        return;
    interner_free(&folding->names);
    vector_free(&folding->frames);
    free(folding);
}

static const struct frame_notes *notes_for(struct folding *folding, uint32_t index)
{
    const struct profile_frame *frame = &folding->profile->frames.items[index];
    struct frame_notes *notes = &folding->frames.items[index];

    if (!notes->known) {
        AUTO_FREE char *name = frame->function ? short_name(frame->function) : NULL;

        notes->name =
            folding->options->unfold ? frame->function : interner_string(&folding->names, name);
        notes->ownership = frame_ownership(frame, name, &folding->options->wrappers);
        notes->known = true;
    }
    return notes;
}

const char *folding_name(struct folding *folding, uint32_t frame)
{
    return notes_for(folding, frame)->name;
}

const char *folding_keep(struct folding *folding, const char *text)
{
    return interner_string(&folding->names, text);
}

enum ownership folding_ownership(struct folding *folding, uint32_t frame)
{
    return notes_for(folding, frame)->ownership;
}

/* The outermost frame of a whole stack is start-up code, even where it has no name. */
static enum ownership ownership_at(struct folding *folding, const struct profile_stack *stack,
                                   size_t depth)
{
    if (stack->complete && depth + 1 == stack->depth)
        return OWNER_RUNTIME;
    return notes_for(folding, stack->frames[depth])->ownership;
}

/* All that Rust's global allocator calls is a part of it, whoever wrote that code. */
static size_t skip_rust_allocator(const struct folding *folding, const struct profile_stack *stack)
{
    size_t after = folding->has_rust_allocator ? stack->depth : 0;

    while (after && !folding->frames.items[stack->frames[after - 1]].is_rust_allocator)
        after--;
    return after;
}

/* The depth after the wrappers that the stack opens with. */
static size_t skip_wrappers(struct folding *folding, const struct profile_stack *stack)
{
    size_t after = skip_rust_allocator(folding, stack);

    for (size_t depth = after; depth < stack->depth && depth <= after + MAX_NAMELESS_HELPERS;
         depth++) {
        const struct frame_notes *notes = notes_for(folding, stack->frames[depth]);

        /* The function that announces a block and is named for allocating is the pool itself. */
        if (notes->ownership == OWNER_WRAPPER ||
            (stack->is_announced && notes->name && strcasestr(notes->name, "alloc")))
            after = depth + 1;
        else if (notes->name)
            break;
    }
    return after < stack->depth ? after : 0;
}

static size_t blame_by_ownership(struct folding *folding, const struct profile_stack *stack)
{
    if (function_maps_for_collector(folding_name(folding, stack->frames[0])))
        return 0;

    size_t best = skip_wrappers(folding, stack);
    enum ownership best_ownership = ownership_at(folding, stack, best);
    enum ownership highest = folding->has_users_code ? OWNER_USER : OWNER_PACKAGE;
    for (size_t depth = best + 1; depth < stack->depth && best_ownership < highest; depth++) {
        if (best_ownership == OWNER_PACKAGE &&
            !folding->frames.items[stack->frames[depth]].may_be_users)
            continue;

        enum ownership ownership = ownership_at(folding, stack, depth);

        if (ownership > best_ownership) {
            best = depth;
            best_ownership = ownership;
        }
    }
    return best;
}

/*
 * A Python line tells more than native code does, unless that is the user's and has a line too. So
 * the libraries that come with a Python installation need not be known.
 */
static size_t prefer_python(struct folding *folding, const struct profile_stack *stack,
                            size_t blamed)
{
    const struct profile_frame *frame = profile_frame_at(folding->profile, stack, blamed);
    enum ownership best_ownership = OWNER_WRAPPER;

    if (frame->line && ownership_at(folding, stack, blamed) == OWNER_USER)
        return blamed;
    for (size_t depth = 0; depth < stack->depth && best_ownership < OWNER_USER; depth++) {
        if (profile_frame_at(folding->profile, stack, depth)->kind == FRAME_PYTHON &&
            folding_ownership(folding, stack->frames[depth]) > best_ownership) {
            blamed = depth;
            best_ownership = folding_ownership(folding, stack->frames[depth]);
        }
    }
    return blamed;
}

size_t folding_blame(struct folding *folding, const struct profile_stack *stack)
{
    if (folding->options->unfold || !stack->depth)
        return 0;

    size_t blamed = blame_by_ownership(folding, stack);
    return folding->has_python ? prefer_python(folding, stack, blamed) : blamed;
}

/* Between a Python line and what it has called lie frames of the interpreter. */
const char *folding_callee(struct folding *folding, const struct profile_stack *stack, size_t depth)
{
    if (depth && profile_frame_at(folding->profile, stack, depth)->kind != FRAME_PYTHON)
        return folding_name(folding, stack->frames[depth - 1]);

    const char *innermost = NULL;
    while (depth-- > 0) {
        const struct profile_frame *frame = profile_frame_at(folding->profile, stack, depth);
        const char *name = folding_name(folding, stack->frames[depth]);

        if (name &&
            (frame->kind == FRAME_PYTHON || ownership_at(folding, stack, depth) > OWNER_RUNTIME))
            return name;
        if (name && !python_code_is_installed(frame))
            innermost = name;
    }
    return innermost;
}

static bool same_function(struct folding *folding, uint32_t a, uint32_t b)
{
    const char *name = folding_name(folding, a);

    return a == b || (name && name == folding_name(folding, b));
}

frame_indexes folding_callers(struct folding *folding, const struct profile_stack *stack,
                              size_t depth, size_t limit)
{
    frame_indexes callers = {0};

    for (size_t outer = depth + 1; outer < stack->depth && callers.count < limit; outer++) {
        uint32_t frame = stack->frames[outer];
        bool repeats = same_function(folding, frame, stack->frames[depth]);

        VECTOR_FOR_EACH(caller, &callers)
            repeats |= same_function(folding, frame, *caller);
        if (!repeats && ownership_at(folding, stack, outer) > OWNER_RUNTIME)
            vector_push(&callers, frame);
    }
    return callers;
}

char *describe_place(const struct profile_frame *frame, const char *file)
{
    if (file && frame->line)
        return string_format("%s:%u", file, frame->line);
    if (frame->module)
        return string_format("%s+0x%" PRIx64, path_basename(frame->module), frame->offset);
    if (frame->kind == FRAME_PYTHON)
        return string_copy(file ?: "Python code whose name was not read");
    if (frame->function)
        return string_copy("generated code");
    return string_format("generated code at 0x%" PRIx64, frame->offset);
}

char *folding_describe_frame(struct folding *folding, uint32_t index)
{
    const struct profile_frame *frame = &folding->profile->frames.items[index];
    const char *name = folding_name(folding, index);
    char *place = describe_place(frame, frame->file ? path_basename(frame->file) : NULL);

    if (!name)
        return place;

    char *caller = frame->line ? string_format("%s (%s)", name, place) : string_copy(name);
    free(place);
    return caller;
}

char *folding_describe_site(struct folding *folding, const struct profile_stack *stack)
{
    if (!stack->depth)
        return string_copy(LABEL_NO_STACK);
    return folding_describe_frame(folding, stack->frames[folding_blame(folding, stack)]);
}

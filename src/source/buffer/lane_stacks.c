#include "source/buffer/lane_stacks.h"

#include "stack/call_stack.h"

enum {
    MAX_KNOWN = 1 << 21,
    MAX_COPY_WORDS = 1 << 18,
    KEPT_COPY_WORDS = 1 << 13,
};

void lane_stack_add_copy(struct lane_stack *stack, const struct merged_record *record)
{
    const struct record *header = &record->header;

    if (header->type == RECORD_STACK_START) {
        stack->has_copy = header->words == sizeof(stack->position) / 8;
        stack->copy.count = 0;
        if (stack->has_copy)
            memcpy(&stack->position, record->words, sizeof(stack->position));
        return;
    }
    if (!stack->copy.count)
        stack->copy_start = header->address;
    if (header->address == stack->copy_start + 8 * stack->copy.count &&
        stack->copy.count < MAX_COPY_WORDS)
        vector_append(&stack->copy, record->words, header->words);
}

static bool read_copy(void *context, __u64 address, __u64 *word)
{
    const struct lane_stack *stack = context;
    uint64_t offset = address - stack->copy_start;

    if (offset % 8 || offset / 8 >= stack->copy.count)
        return false;
    *word = stack->copy.items[offset / 8];
    return true;
}

static void walk_copy(struct lane_stacks *stacks, struct lane_stack *stack)
{
    if (stack->has_copy) {
        rule_copy_settle(stacks->rules, stack->position.pc);
        unwinder_walk(unwind_cursor_at(stack->position), read_copy, stack, stacks->rules->space,
                      &stacks->walked);
    } else {
        stacks->walked.frames[stacks->walked.count++] = 0;
    }
    stack->has_copy = false;
    if (stack->copy.capacity > KEPT_COPY_WORDS)
        vector_free(&stack->copy);
}

void lane_stacks_learn(struct lane_stacks *stacks, struct lane_stack *stack)
{
    stacks->walked.count = 0;
    walk_copy(stacks, stack);
}

static const uint64_t *frames_of(const struct merged_record *record)
{
    return record->words + record->header.words - record->header.added;
}

static uint64_t extend_hash(uint64_t hash, uint64_t word)
{
    hash = (hash + word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}

/* `codes` is NULL if the gate has frames of an interpreter that memtrace does not know of. */
static bool follow_python(struct lane_stack *stack, const struct merged_record *record,
                          struct python_codes *codes)
{
    const size_t room = record->header.words - record->header.added;

    if (!room)
        return false;

    const union record_python change = {
        __atomic_load_n(&record->words[room - 1], __ATOMIC_RELAXED)};
    size_t count = change.kept;
    if (change.added >= room || count > stack->python.count ||
        count + change.added - 1 >= PYTHON_MAX_FRAMES)
        return false;
    vector_reserve(&stack->python, count + change.added);

    struct remembered_call *calls = stack->python.items;
    uint64_t hash = count ? calls[count - 1].hash : 0;
    for (size_t i = 0; i < change.added; i++, count++) {
        union python_frame frame = {
            __atomic_load_n(&record->words[room - 2 - i], __ATOMIC_RELAXED)};
        struct python_call call =
            codes ? python_codes_resolve(codes, frame) : (struct python_call){0};

        hash = extend_hash(hash, 2UL * call.frame + call.is_entry + 1);
        calls[count] = (struct remembered_call){call, hash};
    }
    stack->python.count = count;
    stack->is_python_cut = change.is_cut;
    return true;
}

static void merge_python(struct lane_stacks *stacks, const struct lane_stack *stack)
{
    struct python_stack python;

    python.count = stack->python.count;
    python.is_cut = stack->is_python_cut;
    for (size_t i = 0; i < python.count; i++)
        python.calls[i] = stack->python.items[python.count - 1 - i].call;
    python_stack_merge(&python, stacks->rules->space->stacks, &stacks->walked);
}

bool lane_stack_follow(struct lane_stack *stack, const struct merged_record *record,
                       struct python_codes *codes)
{
    const struct record *header = &record->header;
    const uint64_t *added = frames_of(record);
    size_t count = header->kept;

    if ((header->stack & RECORD_HAS_PYTHON) && !follow_python(stack, record, codes))
        return false;
    if (header->stack & RECORD_STACK_IS_APART)
        return header->added <= STACK_MAX_FRAMES;
    if (count > stack->frames.count || count + header->added - 1 >= STACK_MAX_FRAMES)
        return false;
    vector_reserve(&stack->frames, count + header->added);
    if (stack->named > count)
        stack->named = count;

    struct remembered_frame *frames = stack->frames.items;
    uint64_t hash = count ? frames[count - 1].hash : 0;
    for (size_t i = header->added; i-- > 0; count++) {
        uint64_t pc = __atomic_load_n(&added[i], __ATOMIC_RELAXED) - 1;

        hash = extend_hash(hash, pc);
        frames[count].pc = pc;
        frames[count].hash = hash;
    }
    stack->frames.count = count;
    return true;
}

/* Returns whether the walk that went on from there can be trusted. */
static bool add_frame(struct lane_stacks *stacks, uint64_t pc, bool is_outdated)
{
    union unwind_rule rule = address_space_known_rule(stacks->rules->space, pc);

    if (rule.frame)
        stacks->walked.frames[stacks->walked.count++] = rule.frame;
    return rule.frame && !(is_outdated && rule_copy_has_misled(stacks->rules, pc, rule));
}

static bool list_remembered(struct lane_stacks *stacks, struct lane_stack *stack, bool is_outdated)
{
    struct remembered_frame *frames = stack->frames.items;
    size_t i = stack->frames.count;

    if (is_outdated) {
        while (i > 0 && add_frame(stacks, frames[i - 1].pc, true))
            i--;
        return i == 0;
    }
    if (stack->edition != stacks->rules->edition)
        stack->named = 0;
    stack->edition = stacks->rules->edition;
    for (; stack->named < i; stack->named++)
        frames[stack->named].id =
            address_space_known_rule(stacks->rules->space, frames[stack->named].pc).frame;
    for (; i > 0 && frames[i - 1].id; i--)
        stacks->walked.frames[stacks->walked.count++] = frames[i - 1].id;
    return i == 0;
}

const struct walked_stack *lane_stacks_list(struct lane_stacks *stacks, struct lane_stack *stack,
                                            const struct merged_record *record)
{
    const struct record *header = &record->header;
    bool is_outdated = header->edition != (uint16_t)stacks->rules->edition;
    bool is_trusted = true;

    stacks->walked.count = 0;
    if (header->stack & RECORD_STACK_IS_APART) {
        for (size_t i = 0; is_trusted && i < header->added; i++)
            is_trusted = add_frame(stacks, frames_of(record)[i] - 1, is_outdated);
    } else {
        is_trusted = list_remembered(stacks, stack, is_outdated);
    }
    if (is_trusted && (header->stack & RECORD_STACK_GOES_ON))
        walk_copy(stacks, stack);
    else if (!is_trusted || (header->stack & RECORD_STACK_IS_CUT))
        stacks->walked.frames[stacks->walked.count++] = 0;
    if (header->stack & RECORD_HAS_PYTHON)
        merge_python(stacks, stack);
    return &stacks->walked;
}

__attribute__((noinline)) static struct known_stack
judge(struct lane_stacks *stacks, struct lane_stack *stack, const struct merged_record *record)
{
    const struct walked_stack *walked = lane_stacks_list(stacks, stack, record);
    struct event event = {.kind = record->header.type == WIRE_OBJECT_MADE ? EVENT_OBJECT_MADE
                                                                          : EVENT_ALLOCATED};

    call_stack_attach(stacks->rules->space->stacks, walked->frames, walked->count, &event);
    return (struct known_stack){0, event.stack, event.internal, event.is_allocators_own};
}

__attribute__((noinline)) static struct known_stack look_up(struct lane_stacks *stacks,
                                                            struct lane_stack *stack,
                                                            const struct merged_record *record,
                                                            uint64_t hash)
{
    if (stacks->edition != stacks->rules->edition || word_map_count(&stacks->known) >= MAX_KNOWN) {
        word_map_free(&stacks->known);
        memset(stacks->recent, 0, sizeof(stacks->recent));
        stacks->edition = stacks->rules->edition;
    }

    const struct known_stack *found = word_map_find(&stacks->known, hash);
    if (found)
        return *found;

    struct known_stack known = judge(stacks, stack, record);
    known.hash = hash;
    return *word_map_obtain(&stacks->known, hash) = known;
}

void lane_stacks_attach(struct lane_stacks *stacks, struct lane_stack *stack,
                        const struct merged_record *record, struct event *event)
{
    const struct record *header = &record->header;
    uint32_t edition = stacks->rules->edition;
    struct known_stack known;

    if ((header->stack & (RECORD_STACK_IS_APART | RECORD_STACK_GOES_ON)) ||
        header->edition != (uint16_t)edition) {
        known = judge(stacks, stack, record);
    } else {
        uint64_t python = header->stack & RECORD_HAS_PYTHON
                              ? vector_last(&stack->python)->hash + 2UL * stack->is_python_cut +
                                    4UL * (header->type == WIRE_OBJECT_MADE)
                              : 0;
        uint64_t hash = (vector_last(&stack->frames)->hash ^ python) | 1;
        struct known_stack *recent = &stacks->recent[hash >> (64 - RECENT_STACK_BITS)];

        if (recent->hash != hash || stacks->edition != edition)
            *recent = look_up(stacks, stack, record, hash);
        known = *recent;
    }
    event->stack = known.id;
    event->internal |= known.is_internal;
    event->is_allocators_own = known.is_allocators_own;
}

void lane_stack_free(struct lane_stack *stack)
{
    vector_free(&stack->frames);
    vector_free(&stack->python);
    vector_free(&stack->copy);
}

void lane_stacks_free(struct lane_stacks *stacks)
{
    word_map_free(&stacks->known);
}

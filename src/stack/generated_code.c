#include "stack/generated_code.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "proc/procfs.h"
#include "stack/perf_name.h"

enum {
    CHECK_INTERVAL_MS = 100,
    PLACES_PER_CHECK = 256,
};

/* What a review works with. */
struct review {
    struct generated_code *code;
    struct stack_store *stacks;
    uint32_t tid;
    address_list outdated;
};

static void settle_labels(struct generated_code *code, size_t count)
{
    code->applied_labels = count;
    for (size_t i = 0; i < GENERATED_DOUBTFUL_TURNS; i++)
        code->settled_labels[i] = count;
}

void generated_code_begin(struct generated_code *code, struct generated_code *parent, uint32_t pid,
                          const struct file_view *files, bool is_new)
{
    if (parent) {
        code->map.labels = code_labels_share(&parent->map.labels);
        code->places = word_map_copy(&parent->places);
        code->turn = parent->turn;
        code->doubtful_places = parent->doubtful_places;
        code->nameless_places = parent->nameless_places;
    }
    perf_map_begin(&code->map, pid, files, is_new);
    settle_labels(code, code->map.labels.labels.count);
}

static void refresh(struct generated_code *code)
{
    perf_map_refresh(&code->map);
    if (code->rewrites != code->map.rewrites)
        settle_labels(code, 0);
    code->rewrites = code->map.rewrites;
}

static const struct frame_name *name_of(struct stack_store *stacks, const char *label)
{
    AUTO_FREE char *text = string_copy(label);

    return text ? stack_store_keep_name(stacks, perf_name_split(text)) : NULL;
}

/* Two tiers of one function differ only in their labels. */
static bool has_changed_hands(struct stack_store *stacks, struct label_match match)
{
    return match.older_text && name_of(stacks, match.older_text) != name_of(stacks, match.text);
}

/* The sample stays within the address's page, since the next may not be mapped. */
static bool read_sample(uint32_t tid, uint64_t pc, uint8_t sample[GENERATED_SAMPLE_BYTES])
{
    return proc_read_memory(tid, pc - pc % GENERATED_SAMPLE_BYTES, sample,
                            GENERATED_SAMPLE_BYTES) == GENERATED_SAMPLE_BYTES;
}

/* A runtime patches calls and constants in code that stays, so a few bytes may differ. */
static bool is_replaced(const struct generated_place *place, uint32_t tid)
{
    uint8_t now[GENERATED_SAMPLE_BYTES];
    size_t differences = 0;

    if (!place->has_sample || !read_sample(tid, place->key - 1, now))
        return false;
    for (size_t i = 0; i < sizeof(now); i++)
        differences += now[i] != place->sample[i];
    return differences > sizeof(now) / 2;
}

/* A map may be written as the process exits, and a container's /tmp would be gone with it. */
static void hold_mounts(struct generated_code *code, uint32_t tid)
{
    if (word_map_count(&code->places) || code->holds_mounts || !code->map.files ||
        !file_view_is_foreign(code->map.files))
        return;
    code->mounts = proc_open(tid, "ns/mnt", O_RDONLY);
    code->holds_mounts = code->mounts >= 0;
}

static void begin_doubt(struct generated_code *code, struct generated_place *place)
{
    code->doubtful_places += !place->doubt_end;
    place->doubt_end = code->turn + GENERATED_DOUBTFUL_TURNS;
}

union unwind_rule generated_code_rule(struct generated_code *code, struct stack_store *stacks,
                                      uint32_t tid, uint64_t pc)
{
    struct generated_place *place = word_map_find(&code->places, pc + 1);

    if (place)
        return stacks->frames.items[place->frame - 1].rule;
    hold_mounts(code, tid);
    refresh(code);

    struct label_match match = code_labels_find(&code->map.labels, pc, 0);
    bool is_doubtful = match.index >= code->settled_labels[0] && has_changed_hands(stacks, match);
    const struct frame_name *name = is_doubtful ? NULL : name_of(stacks, match.text);
    union unwind_rule rule = stack_store_generated_frame(stacks, pc, name);

    if (!rule.frame)
        return rule;
    place = word_map_obtain(&code->places, pc + 1);
    place->frame = rule.frame;
    place->has_sample = read_sample(tid, pc, place->sample);
    if (is_doubtful)
        begin_doubt(code, place);
    else
        code->nameless_places += !name;
    return rule;
}

/* Events that are on their way still carry the old frame, so the store puts the new in its place.
 */
static void retire(struct review *review, struct generated_place *place)
{
    struct stack_store *stacks = review->stacks;

    if (!place->doubt_end && stacks->frames.items[place->frame - 1].name)
        place->frame = stack_store_retire_frame(stacks, place->frame);
    else if (!place->doubt_end && review->code->nameless_places)
        review->code->nameless_places--;
    begin_doubt(review->code, place);
    vector_push(&review->outdated, place->key - 1);
}

static void apply_new_labels(struct review *review, struct generated_place *place)
{
    struct generated_code *code = review->code;
    struct label_match match =
        code_labels_find(&code->map.labels, place->key - 1, code->applied_labels);

    if (!match.text)
        return;

    const struct frame_name *name = name_of(review->stacks, match.text);
    struct frame *frame = &review->stacks->frames.items[place->frame - 1];

    if (frame->name == name) {
        place->has_sample = read_sample(review->tid, place->key - 1, place->sample);
    } else if (frame->name || place->doubt_end || has_changed_hands(review->stacks, match) ||
               is_replaced(place, review->tid)) {
        retire(review, place);
    } else {
        frame->name = name;
        code->nameless_places -= code->nameless_places > 0;
    }
}

/* The JVM's map is as old as the last request for it, so a few places are checked at a time. */
static void check_code(struct review *review)
{
    struct generated_code *code = review->code;

    code->next_check_ns = clock_now_ns() + CHECK_INTERVAL_MS * MILLISECOND_NS;
    for (int i = 0; i < PLACES_PER_CHECK; i++) {
        struct generated_place *place = word_map_next(&code->places, &code->check_cursor);

        if (!place) {
            code->check_cursor = 0;
            return;
        }
        if (place->doubt_end || !is_replaced(place, review->tid))
            continue;

        struct label_match match = code_labels_find(&code->map.labels, place->key - 1, 0);

        /* Each newer label has been applied, so this one is of the old code. */
        if (match.text)
            code_labels_add(&code->map.labels, match.code, "");
        retire(review, place);
    }
}

static void end_doubts(struct review *review)
{
    struct generated_code *code = review->code;
    size_t first = review->outdated.count;

    WORD_MAP_FOR_EACH(place, &code->places) {
        if (place->doubt_end && place->doubt_end <= code->turn)
            vector_push(&review->outdated, place->key - 1);
    }
    for (size_t i = first; i < review->outdated.count; i++) {
        word_map_remove(&code->places, word_map_find(&code->places, review->outdated.items[i] + 1));
        code->doubtful_places--;
    }
}

address_list generated_code_review(struct generated_code *code, struct stack_store *stacks,
                                   uint32_t tid)
{
    struct review review = {code, stacks, tid, .outdated = {0}};

    if (!word_map_count(&code->places) && !code->map.is_open)
        return review.outdated;
    refresh(code);
    if (code->applied_labels < code->map.labels.labels.count) {
        WORD_MAP_FOR_EACH(place, &code->places)
            apply_new_labels(&review, place);
    }
    if (clock_now_ns() >= code->next_check_ns)
        check_code(&review);
    code->applied_labels = code->map.labels.labels.count;
    if (code->doubtful_places)
        end_doubts(&review);
    return review.outdated;
}

void generated_code_end_turn(struct generated_code *code)
{
    code->turn++;
    for (size_t i = 1; i < GENERATED_DOUBTFUL_TURNS; i++)
        code->settled_labels[i - 1] = code->settled_labels[i];
    code->settled_labels[GENERATED_DOUBTFUL_TURNS - 1] = code->applied_labels;
}

void generated_code_free(struct generated_code *code)
{
    if (code->holds_mounts)
        close(code->mounts);
    perf_map_free(&code->map);
    word_map_free(&code->places);
    *code = (struct generated_code){0};
}

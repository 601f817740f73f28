#include "trace/watcher.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/units.h"
#include "profile/excuses.h"
#include "trace/namer.h"

enum {
    MAX_WAITING = 1 << 18,
    MAX_FIRED = 1 << 20,
};

struct candidate {
    struct occurrence occurrence;
    uint32_t pid; /* copied, since its process may be forgotten while it waits */
    uint64_t start_ns;
    char comm[16];
    uint64_t watches;
    struct raw_stack stack;
    struct raw_stack allocated_at;
};

typedef VECTOR(struct candidate) candidate_list;

struct judged_stack {
    uint64_t id; /* plus one */
    uint64_t watches;
    bool is_judged;
};

struct watcher {
    struct watcher_options options;
    struct capture *capture;
    bool awaits_tags;
    size_t frames_passed;
    struct match_stop match_stop;

    /* Of whichever thread judges */
    struct namer *namer;
    frame_list frames;
    WORD_MAP(struct judged_stack) judged;
    struct interner fired; /* the blocks whose alloc has, where a tag could make it fire again */
    uint64_t failures;
    struct error failure;

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    candidate_list waiting;
    frame_list new_frames;
    _Atomic uint64_t missed;
    _Atomic uint64_t deadline_ns; /* set once no more will come */
};

unsigned watcher_awaited_calls(const struct watches *watches)
{
    unsigned kinds = watches->action == ACTION_STOP ? watches_kinds(watches) : 0;

    return (kinds & 1 << OCCURRENCE_ALLOC ? AWAIT_ALLOCATIONS : 0) |
           (kinds & (1 << OCCURRENCE_CLOSE | 1 << OCCURRENCE_FINDING) ? AWAIT_RELEASES : 0) |
           (kinds ? AWAIT_ANNOTATIONS : 0);
}

static struct profile_stack name(struct watcher *watcher, struct raw_stack raw)
{
    return namer_name_stack(watcher->namer, &watcher->frames, raw);
}

static bool has_fired(struct watcher *watcher, const struct candidate *candidate)
{
    const uint64_t key[] = {candidate->pid, candidate->start_ns, candidate->occurrence.block_id};

    if (candidate->occurrence.kind != OCCURRENCE_ALLOC || !watcher->awaits_tags)
        return false;
    if (interner_count(&watcher->fired) >= MAX_FIRED)
        interner_free(&watcher->fired);

    size_t count = interner_count(&watcher->fired);

    return interner_add(&watcher->fired, key, sizeof(key)) < count;
}

/* Returns the line of a match, or NULL. */
static char *judge(struct watcher *watcher, const struct candidate *candidate)
{
    const struct occurrence *occurrence = &candidate->occurrence;
    struct judged_stack *judged =
        word_map_obtain(&watcher->judged, (uint64_t)occurrence->stack.value + 1);
    struct match match = {.occurrence = occurrence,
                          .pid = candidate->pid,
                          .comm = candidate->comm,
                          .stack = name(watcher, candidate->stack)};

    if (!judged->is_judged)
        judged->watches = watches_match_stack(watcher->options.watches,
                                              namer_frames(watcher->namer), &match.stack);
    judged->is_judged = true;

    uint64_t watches = candidate->watches & judged->watches;

    if (!watches || has_fired(watcher, candidate))
        return NULL;
    match.watch = &watcher->options.watches->list.items[__builtin_ctzll(watches)];
    match.allocated_at = name(watcher, candidate->allocated_at);
    match.frames = namer_frames(watcher->namer);

    struct profile_finding finding = {{occurrence->finding, .freed_by = occurrence->freed_by},
                                      match.stack,
                                      .allocated_at = match.allocated_at};

    if (finding_is_excused(match.frames, &finding))
        return NULL;
    return match_line(&match);
}

static void act(struct watcher *watcher, const struct candidate *candidate)
{
    const struct watcher_options *options = &watcher->options;
    AUTO_FREE char *line = judge(watcher, candidate);

    if (line && options->watches->action == ACTION_LOG)
        options->on_line(options->context, line);
    else if (line && watcher->deadline_ns && clock_now_ns() > watcher->deadline_ns)
        watcher->missed++;
    else if (line)
        watcher->failures += !hook_run(&options->hook, line, &watcher->failure);
}

static void take_new_frames(struct watcher *watcher)
{
    vector_append(&watcher->frames, watcher->new_frames.items, watcher->new_frames.count);
    watcher->new_frames.count = 0;
}

static void *work(void *argument)
{
    struct watcher *watcher = argument;

    pthread_mutex_lock(&watcher->lock);
    while (watcher->waiting.count || !watcher->deadline_ns) {
        candidate_list taken = watcher->waiting;

        if (!taken.count) {
            pthread_cond_wait(&watcher->changed, &watcher->lock);
            continue;
        }
        watcher->waiting = (candidate_list){0};
        take_new_frames(watcher);
        pthread_mutex_unlock(&watcher->lock);
        VECTOR_FOR_EACH(candidate, &taken)
            act(watcher, candidate);
        vector_free(&taken);
        pthread_mutex_lock(&watcher->lock);
    }
    pthread_mutex_unlock(&watcher->lock);
    return NULL;
}

/* A block that a scan finds lost has no call to stop in, and is only logged. */
static void decide_match_stop(struct watcher *watcher, const struct candidate *candidate)
{
    take_new_frames(watcher);

    char *line = judge(watcher, candidate);

    if (line && candidate->occurrence.is_held) {
        watcher->match_stop = (struct match_stop){candidate->pid, candidate->occurrence.tid, line};
        capture_stop_at_match(watcher->capture, watcher->match_stop.tid);
    } else if (line) {
        watcher->options.on_line(watcher->options.context, line);
        watcher->failures++;
        free(line);
    }
}

void watcher_offer(struct watcher *watcher, const struct process_facts *process,
                   const struct occurrence *occurrence)
{
    const struct stack_store *stacks = capture_stacks(watcher->capture);
    uint64_t watches = watches_match(watcher->options.watches, occurrence);

    if (!watches || watcher->match_stop.line || (occurrence->is_tagging && !watcher->awaits_tags))
        return;

    struct candidate candidate = {*occurrence,
                                  process->pid,
                                  process->start_ns,
                                  "",
                                  watches,
                                  stack_store_get(stacks, occurrence->stack),
                                  stack_store_get(stacks, occurrence->allocated_at)};

    snprintf(candidate.comm, sizeof(candidate.comm), "%s", process->comm);
    pthread_mutex_lock(&watcher->lock);
    vector_append(&watcher->new_frames, stacks->frames.items + watcher->frames_passed,
                  stacks->frames.count - watcher->frames_passed);
    watcher->frames_passed = stacks->frames.count;
    if (watcher->options.watches->action == ACTION_STOP)
        decide_match_stop(watcher, &candidate);
    else if (watcher->has_thread && watcher->waiting.count < MAX_WAITING)
        vector_push(&watcher->waiting, candidate);
    else
        watcher->missed++;
    pthread_cond_signal(&watcher->changed);
    pthread_mutex_unlock(&watcher->lock);
}

struct watcher *watcher_create(const struct watcher_options *options, struct capture *capture,
                               struct symbolizer *symbolizer)
{
    struct watcher *watcher = memory_zeroed(1, sizeof(*watcher));

    watcher->options = *options;
    watcher->capture = capture;
    watcher->awaits_tags = watches_use_field(options->watches, LABEL_ORIGIN) ||
                           watches_use_field(options->watches, LABEL_TYPE);
    watcher->namer = namer_create(symbolizer, NULL);
    pthread_mutex_init(&watcher->lock, NULL);
    pthread_cond_init(&watcher->changed, NULL);
    if (options->watches->action != ACTION_STOP)
        watcher->has_thread = pthread_create(&watcher->thread, NULL, work, watcher) == 0;
    return watcher;
}

static void join(struct watcher *watcher)
{
    pthread_mutex_lock(&watcher->lock);
    watcher->deadline_ns = clock_now_ns() + HOOK_PATIENCE_SECONDS * SECOND_NS;
    pthread_cond_signal(&watcher->changed);
    pthread_mutex_unlock(&watcher->lock);
    if (watcher->has_thread)
        pthread_join(watcher->thread, NULL);
    watcher->has_thread = false;
}

void watcher_finish(struct watcher *watcher, string_list *complaints)
{
    join(watcher);
    if (watcher->missed)
        vector_push(
            complaints,
            string_format("the watches fell behind, and up to %s went unreported; narrow them",
                          format_counted(watcher->missed, "event").text));
    if (watcher->failures && watcher->options.watches->action == ACTION_STOP)
        vector_push(complaints, string_format("%s came with no call to stop in",
                                              format_counted(watcher->failures, "event").text));
    else if (watcher->failures)
        vector_push(complaints,
                    string_format("the command of --on-match failed %s; the last one %s",
                                  format_counted(watcher->failures, "time").text,
                                  watcher->failure.message));
}

const struct match_stop *watcher_match_stop(const struct watcher *watcher)
{
    return capture_is_at_match(watcher->capture) ? &watcher->match_stop : NULL;
}

void watcher_destroy(struct watcher *watcher)
{
    if (!watcher)
        return;
    join(watcher);
    namer_destroy(watcher->namer);
    vector_free(&watcher->frames);
    vector_free(&watcher->new_frames);
    vector_free(&watcher->waiting);
    word_map_free(&watcher->judged);
    interner_free(&watcher->fired);
    free(watcher->match_stop.line);
    pthread_cond_destroy(&watcher->changed);
    pthread_mutex_destroy(&watcher->lock);
    free(watcher);
}

#include "analysis/activity.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/whole.h"

enum {
    KEPT_UPDATES = 8,
    GROWTH_SECONDS = 5,
};

/* A process has an entry of its own, whose group key is zero but for the variant. */
struct entry_key {
    uint64_t pid;
    uint64_t start_ns;
    struct group_key group;
    const uint32_t *stack; /* where nothing is merged */
};

struct entry {
    uint64_t id;
    uint64_t live_bytes[KEPT_UPDATES]; /* newest first */
    uint64_t allocations;
    uint64_t overhead_ns;
    uint64_t cpu_ns;
    uint64_t baseline_bytes;
    uint64_t lost_bytes;

    /* Of a process. Each is 0 while it is unknown. */
    uint64_t resident_bytes;
    uint64_t first_resident_bytes;
    uint64_t baseline_resident_bytes;

    uint64_t ticks;
    struct tick_figures in_ticks;
    double allocations_per_tick;
    double frees_per_tick;
};

struct entries {
    struct interner keys;
    VECTOR(struct entry) list;
};

struct activity_past {
    struct entries entries;
    uint64_t times_ns[KEPT_UPDATES];
    uint64_t last_id;
    uint64_t updates;
};

struct update {
    struct activity *activity;
    struct entries before;
    uint64_t now_ns;
    size_t growth_age; /* in updates */
    double seconds;    /* since the last one */
};

static void push_front(uint64_t *values, uint64_t value)
{
    memmove(values + 1, values, (KEPT_UPDATES - 1) * sizeof(*values));
    values[0] = value;
}

static double seconds_between(uint64_t start_ns, uint64_t end_ns)
{
    return (double)(end_ns > start_ns ? end_ns - start_ns : 1) / SECOND_NS;
}

/* Only entries that are still there are carried over, so ended processes leave nothing behind. */
static struct entry *carry_over(struct update *update, const struct entry_key *key)
{
    struct activity_past *past = update->activity->past;
    uint32_t index = interner_find(&update->before.keys, key, sizeof(*key));
    uint32_t place = interner_add(&past->entries.keys, key, sizeof(*key));

    if (place >= past->entries.list.count)
        vector_push(&past->entries.list, index < update->before.list.count
                                             ? update->before.list.items[index]
                                             : (struct entry){.id = ++past->last_id});
    return &past->entries.list.items[place];
}

static struct movement advance(struct update *update, struct entry *entry,
                               const struct tally *tally)
{
    uint64_t then_ns = update->activity->past->times_ns[update->growth_age];
    int64_t gain = (int64_t)(tally->live_bytes - entry->live_bytes[update->growth_age]);
    uint64_t calls = tally->allocations - MIN(entry->allocations, tally->allocations);
    struct movement movement = {
        .bytes_per_second =
            signed_whole_from((double)gain / seconds_between(then_ns, update->now_ns)),
        .allocations_per_second = whole_from((double)calls / update->seconds + 0.5),
        .bytes_since = (int64_t)(tally->live_bytes - entry->baseline_bytes),
        .lost_bytes = entry->lost_bytes,
    };

    push_front(entry->live_bytes, tally->live_bytes);
    entry->allocations = tally->allocations;
    return movement;
}

/*
 * Live bytes also rise where blocks replace older ones and where mappings stay untouched, and they
 * stay level while a large block is filled. The comparison with resident memory knows better.
 */
static void settle_movement(struct activity_row *row)
{
    const struct site_group *group = &row->group;
    struct movement *movement = &row->movement;

    if (group->cause > CAUSE_RISES && movement->bytes_per_second >= 0)
        movement->bytes_per_second = signed_whole_from((double)group->growth.bytes_per_second);
    else if (movement->bytes_per_second > 0 && site_group_is_hollow(group))
        movement->bytes_per_second = signed_whole_from((double)movement->bytes_per_second *
                                                       (double)site_group_resident(group) /
                                                       (double)group->figures.tally.live_bytes);
    if (site_group_is_hollow(group))
        movement->bytes_since = MIN(movement->bytes_since, (int64_t)site_group_resident(group));
    if (group->cause == CAUSE_REPLACES || group->cause == CAUSE_UNTOUCHED)
        movement->bytes_since =
            MIN(movement->bytes_since, signed_whole_from((double)group->growth.gained_bytes));
    if (group->heaviest->storage == STORAGE_TOUCHED)
        movement->allocations_per_second = 0;
}

/* Ticks may be slower than updates, so the figures stay until another has ended. */
static void advance_ticks(struct entry *entry, uint64_t ticks, struct activity_row *row)
{
    const struct tick_figures *now = &row->group.figures.in_ticks;

    if (ticks > entry->ticks) {
        entry->allocations_per_tick =
            ((double)now->allocations - (double)entry->in_ticks.allocations) /
            (double)(ticks - entry->ticks);
        entry->frees_per_tick =
            ((double)now->frees - (double)entry->in_ticks.frees) / (double)(ticks - entry->ticks);
        entry->ticks = ticks;
        entry->in_ticks = *now;
    }
    row->movement.allocations_per_tick = entry->allocations_per_tick;
    row->movement.frees_per_tick = entry->frees_per_tick;
}

static void name_row(struct activity *activity, struct activity_row *row)
{
    const struct site_group *group = &row->group;
    const struct profile_stack *stack = &group->heaviest->stack;
    const struct profile_frame *frame =
        stack->depth ? profile_frame_at(activity->profile, stack, group->blamed_depth) : NULL;

    row->name = group->key.name ?: "";
    if (grouping_is_by_label(activity->grouping))
        row->place = string_copy("");
    else if (!frame)
        row->place = string_copy(LABEL_NO_STACK);
    else if (activity->grouping == GROUP_MODULE ||
             (activity->grouping == GROUP_FUNCTION && *row->name))
        row->place = string_copy(path_basename(group->key.file_or_module ?: "generated code"));
    else
        row->place = describe_place(frame, frame->file ? path_basename(frame->file) : NULL);
}

static struct ranking rank(struct activity *activity, const struct profile_process *process)
{
    return ranking_create(activity->folding,
                          &(struct ranking_request){activity->profile, process, STORAGE_ANY,
                                                    SORT_EVERY, activity->grouping});
}

static void add_rows(struct update *update, const struct profile_process *process)
{
    struct activity *activity = update->activity;
    struct ranking ranking = rank(activity, process);

    VECTOR_FOR_EACH(group, &ranking.groups) {
        struct entry *entry = carry_over(
            update, &(struct entry_key){
                        process->facts.pid, process->facts.start_ns, group->key,
                        activity->grouping == GROUP_STACK ? group->heaviest->stack.frames : NULL});

        if (profile_process_knows_lost(process))
            entry->lost_bytes = scan_leaked_bytes(&group->scan);

        struct activity_row row = {.id = entry->id,
                                   .process = process,
                                   .group = *group,
                                   .movement = advance(update, entry, &group->figures.tally)};
        advance_ticks(entry, ticks_measured(&process->figures.ticks), &row);
        settle_movement(&row);
        name_row(activity, &row);
        activity->lost_bytes += entry->lost_bytes;
        vector_push(&activity->rows, row);
    }
    ranking_free(&ranking);
}

/*
 * A launched command began with nothing. A child of fork began with its parent's pages, which no
 * profile records, so it is compared with the first reading that this activity has had of it.
 */
static void advance_resident(const struct activity *activity, struct entry *entry,
                             struct activity_process *added)
{
    const struct profile_process *process = added->process;
    uint64_t now = process->figures.rss_bytes;
    uint64_t then = activity->baseline_ns ? entry->baseline_resident_bytes : 0;
    bool began_empty = process->facts.from_start &&
                       process->facts.pid == activity->profile->processes.items[0].facts.pid;

    if (!then && !began_empty)
        then = process->resident.start.total ?: entry->first_resident_bytes;
    added->knows_resident_change = now && (then || began_empty);
    added->resident_change = (int64_t)(now - then);
    entry->resident_bytes = now;
    entry->first_resident_bytes = entry->first_resident_bytes ?: now;
}

static void add_process(struct update *update, const struct profile_process *process)
{
    struct activity *activity = update->activity;
    const struct process_facts *facts = &process->facts;
    struct entry *entry = carry_over(
        update, &(struct entry_key){facts->pid, facts->start_ns, {.variant = UINT64_MAX}, NULL});
    struct tally heap = profile_process_heap(process);

    activity->object_bytes += profile_process_objects(process).tally.live_bytes;

    struct activity_process added = {
        entry->id, process, advance(update, entry, &heap),
        .overhead = seconds_between(entry->overhead_ns, facts->overhead_ns) / update->seconds};

    advance_resident(activity, entry, &added);
    activity->overhead_ns += facts->overhead_ns - MIN(entry->overhead_ns, facts->overhead_ns);
    activity->cpu_ns += facts->cpu_ns - MIN(entry->cpu_ns, facts->cpu_ns);
    entry->overhead_ns = facts->overhead_ns;
    entry->cpu_ns = facts->cpu_ns;
    vector_push(&activity->processes, added);
    process_figures_add(&activity->sum, &process->figures);
    activity->allocations_per_second += added.movement.allocations_per_second;
    activity->overhead += added.overhead;
    if (process->figures.ticks.ended > activity->ticks.ended)
        activity->ticks = process->figures.ticks;
    if (profile_process_knows_lost(process))
        activity->scan_ns = update->now_ns;
    add_rows(update, process);
}

static void clear(struct activity *activity)
{
    VECTOR_FOR_EACH(row, &activity->rows)
        free(row->place);
    activity->rows.count = activity->processes.count = 0;
    activity->sum = (struct process_figures){0};
    activity->allocations_per_second = activity->lost_bytes = 0;
    activity->findings = activity->object_bytes = 0;
    activity->overhead = 0;
    activity->overhead_ns = activity->cpu_ns = 0;
    activity->ticks = (struct tick_totals){0};
    profile_destroy(activity->profile);
}

static void free_entries(struct entries *entries)
{
    interner_free(&entries->keys);
    vector_free(&entries->list);
}

static void forget_past(struct activity *activity)
{
    struct activity_past *past = activity->past;

    free_entries(&past->entries);
    *past = (struct activity_past){.last_id = past->last_id};
    activity->baseline_ns = activity->scan_ns = 0;
}

void activity_update(struct activity *activity, struct profile *profile)
{
    struct activity_past *past = activity->past;

    /* A tracer that is watched from afar has started again. */
    if (profile->duration_ns < past->times_ns[0])
        forget_past(activity);

    struct update update = {activity, past->entries, profile->duration_ns, 0,
                            seconds_between(past->times_ns[0], profile->duration_ns)};
    process_order order = processes_by_size(profile);
    bool any_running = false;

    clear(activity);
    activity->profile = profile;
    activity->folding = activity->folding ?: folding_create(profile, activity->options);
    folding_move_to(activity->folding, profile);
    past->entries = (struct entries){0};
    /* The time up to the second update has the start-up in it, which is not recent growth. */
    while (update.growth_age + 1 < KEPT_UPDATES && update.growth_age + 2 < past->updates &&
           update.now_ns - past->times_ns[update.growth_age + 1] <= GROWTH_SECONDS * SECOND_NS)
        update.growth_age++;

    VECTOR_FOR_EACH(process, &profile->processes) {
        any_running |= process_is_traced(&process->facts);
        activity->findings += process->findings.count;
    }
    activity->dropped_events = profile_sum_figures(profile).dropped_events;
    VECTOR_FOR_EACH(process, &order) {
        if (any_running ? process_is_traced(&(*process)->facts)
                        : (*process)->facts.ending != ENDING_EXEC)
            add_process(&update, *process);
    }
    push_front(past->times_ns, update.now_ns);
    past->updates++;
    memmove(activity->heap_samples, activity->heap_samples + 1,
            (ACTIVITY_SAMPLES - 1) * sizeof(uint64_t));
    activity->heap_samples[ACTIVITY_SAMPLES - 1] =
        activity->sum.totals[STORAGE_MALLOC].tally.live_bytes;
    free_entries(&update.before);
    vector_free(&order);
}

void activity_mark(struct activity *activity)
{
    activity->baseline_ns = activity->past->times_ns[0];
    VECTOR_FOR_EACH(entry, &activity->past->entries.list) {
        entry->baseline_bytes = entry->live_bytes[0];
        entry->baseline_resident_bytes = entry->resident_bytes;
    }
    VECTOR_FOR_EACH(row, &activity->rows)
        row->movement.bytes_since = 0;
    VECTOR_FOR_EACH(process, &activity->processes) {
        process->movement.bytes_since = process->resident_change = 0;
        process->knows_resident_change = process->process->figures.rss_bytes > 0;
    }
}

static int compare_sites(const void *left, const void *right)
{
    const struct profile_site *a = *(const struct profile_site *const *)left;
    const struct profile_site *b = *(const struct profile_site *const *)right;

    return ORDER(b->figures.tally.live_bytes, a->figures.tally.live_bytes)
               ?: ORDER(b->figures.tally.allocations, a->figures.tally.allocations) ?: ORDER(a, b);
}

site_list activity_sites(struct activity *activity, const struct activity_row *row)
{
    const struct profile_process *process = row->process;
    struct ranking ranking = rank(activity, process);
    uint32_t group = ranking.site_groups[row->group.heaviest - process->sites.items];
    site_list sites = {0};

    for (size_t i = 0; i < process->sites.count; i++) {
        if (ranking.site_groups[i] == group)
            vector_push(&sites, &process->sites.items[i]);
    }
    ranking_free(&ranking);
    vector_sort(&sites, compare_sites);
    return sites;
}

struct activity *activity_create(const struct folding_options *options, enum grouping grouping)
{
    struct activity *activity = memory_zeroed(1, sizeof(*activity));

    activity->options = options;
    activity->grouping = grouping;
    activity->past = memory_zeroed(1, sizeof(*activity->past));
    return activity;
}

void activity_destroy(struct activity *activity)
{
    if (!activity)
        return;
    clear(activity);
    vector_free(&activity->rows);
    vector_free(&activity->processes);
    folding_destroy(activity->folding);
    free_entries(&activity->past->entries);
    free(activity->past);
    free(activity);
}

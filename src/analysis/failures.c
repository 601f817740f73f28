#include "analysis/failures.h"

#include "analysis/programs.h"
#include "base/text.h"

struct search {
    struct folding *folding;
    const struct profile *profile;
    enum condition_kind condition;
    struct interner keys; /* in the order of the list */
    failure_list list;
};

static struct failure *obtain(struct search *search, const void *key, size_t size,
                              const struct profile_process *process)
{
    uint32_t index = interner_add(&search->keys, key, size);

    if (index == search->list.count)
        vector_push(&search->list, (struct failure){.condition = search->condition});

    struct failure *failure = &search->list.items[index];

    if (!failure->processes.count || *vector_last(&failure->processes) != process)
        vector_push(&failure->processes, process);
    return failure;
}

static void merge_group(struct failure *failure, const struct site_group *group)
{
    struct site_group *sum = &failure->group;

    if (!sum->heaviest) {
        *sum = *group;
        return;
    }
    sum->weight += group->weight;
    site_figures_add(&sum->figures, &group->figures);
    scan_figures_add(&sum->scan, &group->scan);
    amount_add(&sum->holds, group->holds);
}

static void add_lines(struct search *search, const struct profile_process *process,
                      enum storage storage, enum sort_key sort)
{
    struct ranking ranking =
        ranking_create(search->folding, &(struct ranking_request){search->profile, process, storage,
                                                                  sort, GROUP_LINE});

    VECTOR_FOR_EACH(group, &ranking.groups) {
        struct {
            struct group_key line;
            uint64_t sort;
        } key = {group->key, sort};
        struct failure *failure = obtain(search, &key, sizeof(key), process);

        failure->key = sort;
        merge_group(failure, group);
    }
    ranking_free(&ranking);
}

static void add_findings(struct search *search, const struct profile_process *process)
{
    VECTOR_FOR_EACH(finding, &process->findings) {
        const struct finding_figures *figures = &finding->figures;
        struct {
            uint64_t kind;
            const char *texts[LABEL_COUNT + 3];
            struct group_key lines[3];
        } key = {figures->kind,
                 {[LABEL_COUNT] = figures->given_pool, figures->allocated_by, figures->freed_by},
                 {grouping_line_of(search->folding, search->profile, &finding->stack),
                  grouping_line_of(search->folding, search->profile, &finding->allocated_at),
                  grouping_line_of(search->folding, search->profile, &finding->freed_at)}};

        memcpy(key.texts, figures->labels.of, sizeof(figures->labels.of));
        /* Within one process they are apart for a reason, such as other callers. */
        for (;; key.kind += FINDING_KIND_COUNT) {
            uint32_t index = interner_find(&search->keys, &key, sizeof(key));

            if (index >= search->list.count ||
                *vector_last(&search->list.items[index].processes) != process)
                break;
        }

        struct failure *failure = obtain(search, &key, sizeof(key), process);

        failure->finding = failure->finding ?: finding;
        failure->times += figures->count;
    }
}

static void add_process(struct search *search, const struct profile_process *process,
                        bool counts_possible)
{
    enum storage storage = search->condition == CONDITION_LEAK ? STORAGE_MALLOC : STORAGE_POOLED;

    if (search->condition == CONDITION_FINDING) {
        add_findings(search, process);
    } else if (search->condition == CONDITION_PEAK) {
        add_lines(search, process, STORAGE_MALLOC, SORT_PEAK);
    } else if (search->condition == CONDITION_GROWTH) {
        if (process->facts.ending != ENDING_EXEC)
            add_lines(search, process, STORAGE_OWN, SORT_GROWTH);
    } else if (profile_process_knows_lost(process)) {
        add_lines(search, process, storage, SORT_LOST);
        if (counts_possible)
            add_lines(search, process, storage, SORT_POSSIBLE);
    }
}

/* What is surely lost comes before what only may be. */
static int compare_lines(const void *left, const void *right)
{
    const struct failure *a = left;
    const struct failure *b = right;

    return ORDER(a->key, b->key) ?: ORDER(b->group.weight, a->group.weight)
           ?: ORDER(a->processes.items[0], b->processes.items[0]) ?: ORDER(a->group.heaviest, b->group.heaviest);
}

static bool is_of_system(const struct profile *profile, const struct failure *failure)
{
    const struct profile_stack *stack = failure_stack(failure);

    VECTOR_FOR_EACH(process, &failure->processes) {
        if (!programs_is_of_system(*process))
            return false;
    }
    /* An interpreter of the system's may have loaded a module of the user's. */
    for (size_t depth = 0; depth < stack->depth; depth++) {
        const char *module = profile_frame_at(profile, stack, depth)->module;

        if (module && module[0] == '/' && !path_is_of_system(module))
            return false;
    }
    return true;
}

/* A small leak of the user's must not lie behind the large ones of the compiler. */
static void put_users_first(const struct profile *profile, failure_list *list)
{
    failure_list others = {0};
    size_t kept = 0;

    VECTOR_FOR_EACH(failure, list) {
        if (is_of_system(profile, failure))
            vector_push(&others, *failure);
        else
            list->items[kept++] = *failure;
    }
    list->count = kept;
    vector_append(list, others.items, others.count);
    vector_free(&others);
}

failure_list failures_find(struct folding *folding, const struct profile *profile,
                           enum condition_kind condition, bool counts_possible)
{
    struct search search = {folding, profile, .condition = condition};

    VECTOR_FOR_EACH(process, &profile->processes)
        add_process(&search, process, counts_possible);
    if (condition != CONDITION_FINDING)
        vector_sort(&search.list, compare_lines);
    if (condition < CONDITION_PEAK)
        put_users_first(profile, &search.list);
    interner_free(&search.keys);
    return search.list;
}

void failures_free(failure_list *failures)
{
    VECTOR_FOR_EACH(failure, failures)
        vector_free(&failure->processes);
    vector_free(failures);
}

const struct profile_stack *failure_stack(const struct failure *failure)
{
    return failure->finding ? profile_finding_stack(failure->finding)
                            : &failure->group.heaviest->stack;
}

uint64_t failure_blocks(const struct failure *failure)
{
    const struct site_group *group = &failure->group;

    if (failure->key == SORT_LOST)
        return group->scan.amounts[REACH_LOST].blocks + group->holds.blocks;
    return failure->key == SORT_POSSIBLE ? group->scan.amounts[REACH_POSSIBLE].blocks : 0;
}

/* Returns whether there is anything against the condition, and all of that is the system's. */
static bool is_systems_alone(struct folding *folding, const struct profile *profile,
                             enum condition_kind condition, bool counts_possible)
{
    failure_list failures = failures_find(folding, profile, condition, counts_possible);
    size_t causes[2] = {0};

    VECTOR_FOR_EACH(failure, &failures)
        causes[is_of_system(profile, failure)]++;
    VECTOR_FOR_EACH(process, &profile->processes) {
        AUTO_FREE char *doubt = conditions_doubt_in(condition, process);

        causes[programs_is_of_system(process)] += doubt != NULL;
    }
    failures_free(&failures);
    return causes[true] && !causes[false];
}

bool failures_are_the_systems(struct folding *folding, const struct profile *profile,
                              const struct conditions *conditions,
                              const struct judgement *judgement)
{
    for (enum condition_kind each = 0; each < CONDITION_COUNT; each++) {
        if (judgement->outcomes[each] != OUTCOME_PASSED &&
            !is_systems_alone(folding, profile, each, conditions->counts_possible))
            return false;
    }
    return judgement->outcome != OUTCOME_PASSED && !profile->notes.count &&
           !profile->sample_interval;
}

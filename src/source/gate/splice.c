#include "source/gate/splice.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "source/gate/claims.h"
#include "source/gate/obstacles.h"
#include "source/gate/patch_plan.h"
#include "source/gate/restoring.h"
#include "source/gate/spliced_file.h"
#include "source/gate/survey.h"
#include "wire/spliced.h"

enum {
    /* The process can take a page between the plan and the errand. */
    MAX_ERRANDS = 3,
    /* For the threads that have just taken an old diversion to get past its hook. */
    DRAIN_MS = 5,
    SPARE_CHANGES = 100, /* in the journal, for libraries that come later */
    RECORDING = 1,       /* as the selection of a journal */
};

struct refusal {
    const struct object *object;
    char *reason;
};

struct splice {
    int memory; /* it stays with one address space, so an exec cannot put a write elsewhere */
    struct claim claim;
    errand_files files; /* that the latest errand has made */
    uint64_t gate;      /* where it starts, once it has its settings */
    patch_list patches;
    code_changes covered; /* earlier changes that lie under a breakpoint */
    VECTOR(const struct object *) diverted;
    VECTOR(struct refusal) refusals;
    bool omits_requests; /* to valgrind, since not all of them could be diverted */
};

/* The process as one update sees it. */
struct view {
    struct splice *splice;
    const struct splice_request *request;
    struct gate_survey survey;
    struct proc_maps maps;
    const struct proc_mapping *gate; /* or NULL */
    code_changes earlier;
    struct stub_pages pages;
    struct patch_plan plan;
};

struct splice *splice_create(void)
{
    struct splice *splice = memory_zeroed(1, sizeof(*splice));

    splice->memory = -1;
    splice->claim = CLAIM_NONE;
    return splice;
}

uint64_t splice_gate(const struct splice *splice)
{
    return splice->gate;
}

int splice_memory(const struct splice *splice)
{
    return splice->memory;
}

static bool records(const struct code_map *code)
{
    return code->objects->policy && code->objects->policy->may_record;
}

bool splice_has_diverted(const struct splice *splice, const struct object *object)
{
    VECTOR_FOR_EACH(diverted, &splice->diverted) {
        if (*diverted == object)
            return true;
    }
    return false;
}

bool splice_has_diverted_requests(const struct splice *splice, struct object *object)
{
    return !splice->omits_requests && probe_plan_diverts_requests(object) &&
           splice_has_diverted(splice, object);
}

const char *splice_first_refusal(const struct splice *splice)
{
    return splice->refusals.count ? splice->refusals.items[0].reason : NULL;
}

static bool is_to_divert(const struct view *view, const struct module *module)
{
    VECTOR_FOR_EACH(refusal, &view->splice->refusals) {
        if (refusal->object == module->object)
            return false;
    }
    return gate_survey_is_diverted(module);
}

static void drop_plan(struct view *view)
{
    patch_plan_free(&view->plan);
    stub_pages_free(&view->pages);
}

/* Returns the object that has spoilt the plan, or NULL. */
static struct object *try_plan(struct view *view, struct error *error)
{
    const struct code_map *code = view->request->code;
    int memory = view->splice->memory;

    drop_plan(view);
    view->pages = stub_pages_read(code->tid, memory, &view->maps, view->survey.needs_break);
    view->plan = (struct patch_plan){memory,
                                     {&view->pages, view->gate ? view->gate->start : 0},
                                     .earlier = &view->earlier,
                                     .omits_requests = view->splice->omits_requests,
                                     .needs_obsolete = view->survey.imports_valloc};
    VECTOR_FOR_EACH(module, &code->modules) {
        if (is_to_divert(view, module) &&
            (!obstacles_check_module(&view->survey, module, &view->maps, error) ||
             !patch_plan_add(&view->plan, module->object, module->bias, error)))
            return module->object;
    }
    return patch_plan_finish(&view->plan, error);
}

static size_t count_journal_words(const struct view *view)
{
    size_t count = journal_count_words(&view->earlier);

    VECTOR_FOR_EACH(patch, &view->plan.patches) {
        if (!code_changes_find(&view->earlier, patch->change.address))
            count += 1 + (patch->change.width > 1);
    }
    return count;
}

/* The requests to valgrind must never be the reason that a process goes without the gate. */
static void try_client_requests(struct view *view)
{
    struct error ignored;
    bool has_any = false;

    VECTOR_FOR_EACH(module, &view->request->code->modules)
        has_any |= module->object && probe_plan_diverts_requests(module->object);
    if (has_any && !view->splice->omits_requests)
        view->splice->omits_requests =
            try_plan(view, &ignored) ||
            count_journal_words(view) > SPLICED_MAX_CHANGES - SPARE_CHANGES;
}

static bool make_plan(struct view *view, struct error *error)
{
    struct object *refused;

    try_client_requests(view);
    error_set(error, "it has no allocator that memtrace knows");
    while ((refused = try_plan(view, error))) {
        /* Its probes would need those on the exits of the functions that it ends by jumping to. */
        if (view->request->wants_all || probe_plan_for(refused)->onward.count)
            return false;
        vector_push(&view->splice->refusals,
                    (struct refusal){refused, string_copy(error->message)});
    }
    if (count_journal_words(view) > SPLICED_MAX_CHANGES)
        return error_set(error, "its allocators need more than the limit of %d diversions",
                         SPLICED_MAX_CHANGES);
    return view->plan.patches.count > 0;
}

/* Two memtraces share a gate only if both sample it, and would divert the same functions to it. */
static uint64_t selection_of(const struct code_map *code)
{
    const struct probe_policy *policy = code->objects->policy;
    uint64_t hash = 0;

    if (records(code))
        return RECORDING;
    if (!policy || !policy->custom)
        return 0;
    VECTOR_FOR_EACH(each, &policy->custom->functions) {
        struct signature signature = each->function.signature;

        for (const char *letter = each->function.symbol; *letter; letter++)
            hash = sampling_mix(hash + (uint8_t)*letter);
        hash = sampling_mix(hash + (signature.action << 24 | signature.pointer << 16 |
                                    signature.size << 8 | signature.count));
    }
    return hash;
}

static bool check_other_users(const struct view *view, struct error *error)
{
    const struct code_map *code = view->request->code;

    VECTOR_FOR_EACH(mapping, &view->maps.mappings) {
        bool is_own = mapping == view->gate;

        if (!mapping->executable || !spliced_file_is_gate(mapping) ||
            !claims_exist(code->tid, mapping, is_own ? &view->splice->claim : NULL))
            continue;
        if (!is_own)
            return error_set(error, "another version of memtrace has spliced its gate in");

        uint64_t selection = journal_read_selection(view->splice->memory, mapping->start);
        if (selection == RECORDING || records(code))
            return error_set(error, "another memtrace is using its gate");
        if (selection != selection_of(code))
            return error_set(error, "another memtrace uses its gate with another --allocator");
    }
    return true;
}

static void close_view(struct view *view)
{
    drop_plan(view);
    vector_free(&view->earlier);
    proc_maps_free(&view->maps);
}

static bool open_view(struct view *view, struct error *error)
{
    const struct code_map *code = view->request->code;
    int memory = view->splice->memory;

    view->survey = gate_survey_take(code, NULL);
    view->maps = proc_read_maps(code->tid);
    if (!obstacles_check_process(code->tid, memory, error) ||
        (!records(code) &&
         !obstacles_check_sampling(code->tid, &view->survey, &view->maps, error)) ||
        !spliced_file_fill(code->tid, &view->maps, &view->splice->files, error))
        return false;
    errand_files_close(&view->splice->files);
    view->gate = spliced_file_find(memory, &view->maps);
    if (!check_other_users(view, error))
        return false;
    view->earlier = journal_read(code->tid, memory, &view->maps);
    return make_plan(view, error);
}

struct errand splice_prepare_errand(const struct splice *splice,
                                    const struct splice_request *request,
                                    const struct proc_maps *maps, errand_files *files)
{
    return (struct errand){request->pid,
                           request->stopped_tid,
                           splice->memory,
                           .files = proc_can_open_mappings(request->code->tid, maps) ? NULL : files,
                           .is_rehearsal = request->is_rehearsal,
                           .has_own_filter = request->has_own_filter,
                           .is_hurried = request->is_hurried};
}

static bool send_errand(const struct view *view, const span_list *missing, struct error *error)
{
    struct errand errand =
        splice_prepare_errand(view->splice, view->request, &view->maps, &view->splice->files);

    if (!view->gate)
        spliced_file_order_gate(&errand);
    /* Sampling does without, so that it needs no madvise of a seccomp filter. */
    if (!view->gate && records(view->request->code))
        spliced_file_order_small_pages(&errand);
    spliced_file_order_pages(&errand, missing);
    return obstacles_run_errand(view->request->code, &view->maps, &errand, error);
}

/* No call reaches the gate yet, so the table can be written from outside. */
static bool hand_over_samples(const struct view *view, uint64_t state)
{
    const address_list *addresses = view->request->samples;
    int memory = view->splice->memory;
    struct gate_state present;

    if (!addresses || !addresses->count || view->earlier.count)
        return true;

    AUTO_FREE char *room = memory_zeroed(1, sizeof(struct samples) + _Alignof(struct samples));
    struct samples *samples = (void *)(room + -(uintptr_t)room % _Alignof(struct samples));
    if (!settings_read(memory, state, &present))
        return false;
    VECTOR_FOR_EACH(address, addresses)
        samples_add(samples, *address, present.settings.epoch);
    return pwrite(memory, samples, sizeof(*samples),
                  (off_t)(view->gate->start + SPLICED_TABLES_OFFSET)) == sizeof(*samples);
}

/* A gate that serves another memtrace keeps its settings. */
static bool take_gate(const struct view *view, struct error *error)
{
    struct splice *splice = view->splice;
    struct code_map *code = view->request->code;
    uint64_t state = view->gate->start + SPLICED_STATE_OFFSET;
    bool is_shared = claims_exist(code->tid, view->gate, NULL);

    if (!code_map_add_spliced(code, view->gate, records(code) ? spliced_file_open_copy() : -1) ||
        !probe_plan_for(code->spliced.object)->is_spliced_gate)
        return error_set(error, "its spliced gate cannot be read");
    splice->gate = view->gate->start;
    return (claims_add(&splice->claim, code->tid, view->gate) &&
            (is_shared ||
             (settings_write(splice->memory, state, view->request->wish) &&
              hand_over_samples(view, state) && settings_announce(splice->memory, state)))) ||
           error_set(error, "its spliced gate cannot be written to");
}

static bool is_kept(const struct view *view, const struct code_change *change)
{
    VECTOR_FOR_EACH(patch, &view->plan.patches) {
        if (patch->is_in_place && patch->change.address == change->address)
            return true;
    }
    /* Another memtrace may know of a library that this one has yet to hear of. */
    return !change->is_present || change->is_pointer ||
           !code_map_find(view->request->code, change->address);
}

/* Returns what the journal is to have from now on. */
static code_changes undo_leftovers(const struct view *view)
{
    code_changes changes = {0};
    code_changes leftovers = {0};

    VECTOR_FOR_EACH(change, &view->earlier)
        vector_push(is_kept(view, change) ? &changes : &leftovers, *change);
    code_changes_undo(view->request->pid, view->splice->memory, &leftovers);
    if (leftovers.count)
        clock_sleep_ns(DRAIN_MS * MILLISECOND_NS);
    vector_free(&leftovers);
    VECTOR_FOR_EACH(patch, &view->plan.patches) {
        if (!patch->is_in_place)
            vector_push(&changes, patch->change);
    }
    return changes;
}

static void remember(const struct view *view)
{
    struct splice *splice = view->splice;

    splice->patches.count = splice->covered.count = splice->diverted.count = 0;
    vector_append(&splice->patches, view->plan.patches.items, view->plan.patches.count);
    VECTOR_FOR_EACH(change, &view->earlier) {
        if (!change->is_present)
            vector_push(&splice->covered, *change);
    }
    VECTOR_FOR_EACH(module, &view->request->code->modules) {
        if (is_to_divert(view, module))
            vector_push(&splice->diverted, module->object);
    }
}

/* A byte that another tool takes at this very moment shows at the next check. */
static bool divert(const struct view *view, struct error *error)
{
    struct splice *splice = view->splice;

    if (!splice->gate && !take_gate(view, error))
        return false;

    code_changes changes = undo_leftovers(view);
    bool is_ready =
        stub_pages_write(&view->pages) &&
        journal_write(splice->memory, splice->gate, selection_of(view->request->code), &changes);

    changes.count = 0;
    VECTOR_FOR_EACH(patch, &view->plan.patches)
        vector_push(&changes, patch->change);

    bool is_made = is_ready && code_changes_make(view->request->pid, splice->memory, &changes);
    vector_free(&changes);
    if (!is_made)
        return error_set(error, is_ready ? "its threads could not be stopped to change its code"
                                         : "its code cannot be written to through /proc/PID/mem");
    remember(view);
    return true;
}

static enum splice_outcome update(struct splice *splice, const struct splice_request *request,
                                  struct error *error)
{
    for (int errands = 0;; errands++) {
        struct view view = {splice, request, .gate = NULL};
        bool can_go_on = open_view(&view, error);
        span_list missing = stub_pages_list_missing(&view.pages);
        bool is_mapped = view.gate && !missing.count;
        bool needs_stop =
            can_go_on && !is_mapped && request->is_supervised && !request->stopped_tid;

        if (can_go_on && is_mapped)
            can_go_on = request->is_rehearsal || divert(&view, error);
        else if (can_go_on && errands && (!view.gate || errands == MAX_ERRANDS))
            can_go_on = error_set(error, "the kernel would not map the gate, as "
                                         "where a security module forbids running a memory file");
        else if (can_go_on && !needs_stop)
            can_go_on = send_errand(&view, &missing, error);
        vector_free(&missing);
        close_view(&view);
        if (!can_go_on || needs_stop || is_mapped || request->is_rehearsal)
            return needs_stop ? SPLICE_NEEDS_STOP : can_go_on ? SPLICE_DONE : SPLICE_FAILED;
    }
}

static void withdraw(struct splice *splice, uint32_t pid)
{
    claims_drop(&splice->claim);
    errand_files_close(&splice->files);
    if (splice->gate)
        restoring_run(pid);
    splice->gate = 0;
    splice->patches.count = splice->covered.count = splice->diverted.count = 0;
}

enum splice_outcome splice_update(struct splice *splice, const struct splice_request *request,
                                  struct error *error)
{
    enum splice_outcome outcome = SPLICE_FAILED;

    if (splice->memory < 0)
        splice->memory = proc_open(request->code->tid, "mem", O_RDWR);
    if (splice->memory < 0 || claims_begin_turn(splice->memory))
        outcome = update(splice, request, error);
    else
        error_set(error, "another memtrace has not finished splicing it");
    claims_end_turn(splice->memory);
    if (outcome == SPLICE_FAILED)
        withdraw(splice, request->pid);
    return outcome;
}

enum splice_health splice_check(const struct splice *splice)
{
    VECTOR_FOR_EACH(patch, &splice->patches) {
        if (!patch_holds(splice->memory, patch))
            return SPLICE_BROKEN;
    }
    VECTOR_FOR_EACH(change, &splice->covered) {
        uint64_t present = 0;

        if (pread(splice->memory, &present, change->width, (off_t)change->address) ==
                change->width &&
            !diversion_breakpoint_bytes(present))
            return SPLICE_STALE;
    }
    return SPLICE_WHOLE;
}

uint64_t splice_interval(const struct splice *splice)
{
    struct gate_state present;

    return splice->gate &&
                   settings_read(splice->memory, splice->gate + SPLICED_STATE_OFFSET, &present)
               ? present.settings.interval
               : 0;
}

bool splice_set_interval(const struct splice *splice, uint64_t interval, uint64_t seed)
{
    uint64_t state = splice->gate + SPLICED_STATE_OFFSET;

    return splice->gate &&
           settings_write(splice->memory, state, (struct gate_wish){interval, seed, true}) &&
           settings_announce(splice->memory, state);
}

void splice_destroy(struct splice *splice, uint32_t pid)
{
    if (!splice)
        return;
    withdraw(splice, pid);
    cleanup_descriptor(&splice->memory);
    VECTOR_FOR_EACH(refusal, &splice->refusals)
        free(refusal->reason);
    vector_free(&splice->refusals);
    vector_free(&splice->diverted);
    vector_free(&splice->covered);
    vector_free(&splice->patches);
    free(splice);
}

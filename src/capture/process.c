/* Starts and ends the probing of one process. */
#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "capture/state.h"
#include "capture/target.h"
#include "proc/cgroup.h"
#include "proc/procfs.h"
#include "wire/sampling.h"

enum {
    SETTLE_MS = 200,
    SETTLE_MS_PER_THREAD = 10,
    ANCHOR_TRIES = 8,
};

/* A launched command is in memtrace's own cgroup, which says nothing about it. */
static void describe_surroundings(const struct capture *capture, struct process_facts *facts,
                                  uint32_t tid)
{
    AUTO_FREE char *cgroups = capture->options.launches ? NULL : proc_read(tid, "cgroup", NULL);

    if (cgroups)
        cgroup_describe(cgroups, facts);
    if (facts->files) {
        facts->has_user = true;
        facts->uid = facts->files->uid;
        facts->gid = facts->files->gid;
    }
}

static void record_facts(struct capture *capture, struct process *process,
                         const struct process_origin *origin)
{
    struct process_facts *facts = process->facts = memory_zeroed(1, sizeof(*facts));
    struct process *parent = origin->parent && origin->parent->facts ? origin->parent : NULL;

    vector_push(&capture->facts, facts);
    facts->pid = process->pid;
    facts->parent_pid = process->parent_pid;
    facts->comm = origin->comm ? string_copy(origin->comm) : proc_read_comm(process->pid) ?: string_copy("?");
    facts->command =
        parent ? string_list_copy(&parent->facts->command) : proc_read_command(process->anchor);
    process->inherits_samples = parent && parent->facts->sampler == SAMPLER_GATE;
    facts->from_start = process_is_held(capture, process);
    facts->scan_asked = capture->options.scans;
    facts->start_ns = capture_relative_ns(capture, origin->time_ns);
    facts->files = upkeep_view_of(capture, process->anchor)
                       ?: file_view_share(parent ? parent->facts->files : NULL);
    describe_surroundings(capture, facts, process->anchor);
    process->receiver =
        capture->sink.add_process(capture->sink.context, facts, parent ? parent->receiver : NULL);
    if (!parent)
        return;
    milestones_inherit(process, parent, origin->parent_tid);
    process_send(
        capture, process,
        (struct event){.kind = EVENT_FORKED, .tid = process->pid, .address = origin->parent_tid});
}

static bool claim_slot(struct capture *capture, struct process *process)
{
    for (int tries = 0; tries <= WIRE_MAX_PROCESSES; tries++) {
        uint32_t ticket = ++capture->last_ticket;
        uint32_t slot = ticket % WIRE_MAX_PROCESSES;

        if (!ticket || capture->slots[slot])
            continue;
        capture->slots[slot] = process;
        process->space = (struct address_space){
            .stacks = &capture->stacks,
            .rule_table = capture->programs->rules,
            .shared = &capture->programs->processes[slot],
            .slot = slot,
            .code = {.objects = &capture->objects,
                     .files = process->facts->files,
                     .tid = process->anchor},
        };
        *process->space.shared = (struct wire_process){
            .ticket = ticket,
            .pid = process->pid,
            .can_hold = process_is_ptraced(capture, process),
            .exit_wait = capture->options.seizes_at_exit ? WIRE_WILL_WAIT : WIRE_WILL_NOT_WAIT,
            .seed = sampling_mix(capture->options.seed + sampling_mix(ticket)) | 1,
            /* A multi link can be tied only to the leader. */
            .perf_links = !capture->programs->multi_links || process->anchor != process->pid};
        return true;
    }
    return false;
}

bool process_has_probed(const struct process *process, const struct object *object)
{
    VECTOR_FOR_EACH(probed, &process->probed) {
        if (*probed == object)
            return true;
    }
    return false;
}

/*
 * A thread may be inside malloc as the probes arrive, and return with a block that another thread
 * is seen to free meanwhile. Until it has surely had a turn, no free is called an error.
 */
static void allow_to_settle(struct process *process)
{
    struct proc_status status = {0};

    proc_read_status(process->pid, &status);
    process->unsettled_until_ns = clock_now_ns();
    if (status.threads > 1)
        process->unsettled_until_ns +=
            (SETTLE_MS + (uint64_t)SETTLE_MS_PER_THREAD * status.threads) * MILLISECOND_NS;
}

static struct link_request request_for(const struct process *process, struct object *object)
{
    return (struct link_request){.object = object,
                                 .tid = process->anchor,
                                 .ticket = process->space.shared->ticket,
                                 .perf_links = process->space.shared->perf_links,
                                 .gated = process->facts->sampler == SAMPLER_GATE};
}

/* musl's pointer to its list is not set until the loader has relocated itself. */
static void locate_loader_list(struct process *process, const struct module *module)
{
    const struct probe_plan *plan = probe_plan_for(module->object);
    volatile struct wire_process *shared = process->space.shared;

    if (shared->debug_address || (!plan->debug_address && !plan->debug_pointer))
        return;
    shared->debug_is_pointer = !plan->debug_address;
    shared->debug_address = module->bias + (plan->debug_address ?: plan->debug_pointer);
}

static void note_if_late(struct process *process)
{
    VECTOR_FOR_EACH(link, &process->links) {
        if (link->is_late)
            string_list_add_once(&process->facts->notes,
                                 "another tracer is in the way on munmap, so mapped figures may be "
                                 "off where threads map and unmap the same addresses at once");
    }
}

/* A function of --allocator can end by jumping into another file, whose exits are then its own. */
static void plan_onward_exits(const struct code_map *code)
{
    VECTOR_FOR_EACH(module, &code->modules) {
        const string_list *onward = module->object ? &probe_plan_for(module->object)->onward : NULL;

        for (size_t i = 0; onward && i < onward->count; i++) {
            VECTOR_FOR_EACH(other, &code->modules) {
                if (other->object)
                    probe_plan_add_onward(other->object, onward->items[i]);
            }
        }
    }
}

static bool probe_new_objects(struct capture *capture, struct process *process,
                              const library_list *order, struct error *error)
{
    size_t probed_before = process->probed.count;

    if (capture->options.sample_interval)
        gating_decide(capture, process, order);
    plan_onward_exits(&process->space.code);
    VECTOR_FOR_EACH(module, &process->space.code.modules) {
        const struct probe_plan *plan = module->object ? probe_plan_for(module->object) : NULL;

        if (plan)
            blind_spots_note(capture, process, module->object);
        if (!plan || !plan->probes.count || process_has_probed(process, module->object))
            continue;
        locate_loader_list(process, module);
        process->space.shared->has_custom |= plan->custom_symbols.count > 0;

        struct link_request request = request_for(process, module->object);
        if (!sharing_join(capture, process, module->object) &&
            !links_attach(capture->programs, &request, &process->links, error))
            return false;
        vector_push(&process->probed, module->object);
        note_if_late(process);
        if (plan->is_annotated)
            process_send(capture, process, (struct event){.kind = EVENT_ANNOTATIONS_FOUND});
        if (capture->options.sample_interval)
            gating_note_probed(capture, process, module->object);
        VECTOR_FOR_EACH(name, &plan->allocators)
            string_list_add_once(&process->facts->allocators, *name);
        VECTOR_FOR_EACH(symbol, &plan->custom_symbols)
            string_list_add_once(&capture->custom_found, *symbol);
    }
    process->space.shared->has_glibc = string_list_has(&process->facts->allocators, "glibc") &&
                                       !string_list_has(&process->facts->allocators, "musl");
    if (process->probed.count > probed_before && !process_is_held(capture, process) &&
        !capture->options.sample_interval)
        allow_to_settle(process);
    return true;
}

static bool check_program(struct capture *capture, struct process *process, struct error *error)
{
    AUTO_FREE char *path = NULL;
    int descriptor = proc_open_program(process->anchor, &path);

    if (descriptor < 0)
        return error_set(error, "it ended before probes could be placed");

    const struct object *program =
        object_store_obtain(&capture->objects, descriptor, path, process->facts->files);
    process->loading = program && program->has_interpreter;
    return !program || target_check_program(program, error);
}

/* A held child has just the code that its parent had. */
static bool inherit_code(const struct capture *capture, struct process *process,
                         const struct process *parent)
{
    if (!process_is_held(capture, process) || !parent || !parent->space.shared)
        return false;
    vector_append(&process->space.code.modules, parent->space.code.modules.items,
                  parent->space.code.modules.count);
    return true;
}

static bool place_probes(struct capture *capture, struct process *process,
                         const struct process_origin *origin, struct error *error)
{
    struct address_space *space = &process->space;

    /* Once BPF has seen the exit, the pid may be a stranger's. */
    if (!programs_is_watching(capture->programs, process->pid))
        return error_set(error, "it ended before probes could be placed");
    if (!claim_slot(capture, process))
        return error_set(error, "memtrace already traces its limit of %d processes at once",
                         WIRE_MAX_PROCESSES);
    bool inherited = inherit_code(capture, process, origin->parent);

    if (!inherited && !check_program(capture, process, error))
        return false;

    /* A running process can load a library before the loader's probe is in place. */
    for (int pass = process_is_held(capture, process) ? 1 : 0; pass < 2; pass++) {
        if (!inherited) {
            space->code.modules.count = 0;
            code_map_read_present(&space->code);
        }
        if (!probe_new_objects(capture, process, NULL, error))
            return false;
    }
    process->loading &=
        process_is_held(capture, process) && !origin->parent && space->shared->debug_address;
    space->shared->recording = true;
    process->window_start_ns = clock_now_ns();
    return true;
}

/* A library that could not be opened may hold an allocator, and no other cause can be trusted. */
static bool has_lacked_descriptors(unsigned shortages_before, struct error *error)
{
    return shortage_count() != shortages_before && !error_set(error, SHORTAGE_WORDS);
}

static void give_up(struct capture *capture, struct process *process, const struct error *error)
{
    vector_push(&process->facts->notes, string_format("not traced: %s", error->message));
    string_list_free(&process->facts->allocators);
    process_unprobe(capture, process);
}

bool process_trace(struct capture *capture, struct process *process,
                   const struct process_origin *origin, struct error *error)
{
    unsigned shortages = shortage_count();

    if (capture->facts.count >= MAX_RECORDED_PROCESSES) {
        capture->skipped_processes++;
        return error_set(error, "too many processes");
    }
    if (!process_is_held(capture, process)) {
        process->anchor = proc_find_thread(process->pid, 0) ?: process->pid;
        programs_set_anchor(capture->programs, process->pid, process->anchor);
    }
    record_facts(capture, process, origin);
    if (!process_is_held(capture, process))
        process_send(capture, process, (struct event){.kind = EVENT_UNSEEN});

    bool placed = place_probes(capture, process, origin, error);

    placed &= !has_lacked_descriptors(shortages, error);
    if (!placed)
        give_up(capture, process, error);
    process_sample_resident(capture, process);
    return placed;
}

/* Shells call malloc between vfork and exec, and the parent frees the block later. */
void process_lend(struct capture *capture, struct process *lender, struct process *borrower)
{
    bool covered = process_is_held(capture, lender);
    struct error ignored;

    if (!lender->space.shared || lender->space.shared->perf_links)
        return;
    VECTOR_FOR_EACH(object, &lender->probed) {
        struct link_request request = request_for(lender, *object);

        request.tid = borrower->pid;
        request.for_borrower = true;
        if (covered &&
            (probe_plan_for(*object)->allocators.count || probe_plan_for(*object)->gate_state))
            covered = links_attach(capture->programs, &request, &borrower->links, &ignored);
    }
    if (!covered) {
        borrower->lender_pid = lender->pid;
        lender->unseen_borrowers++;
    }
}

static bool attach_to_thread(struct capture *capture, struct process *process, uint32_t tid,
                             uint32_t ticket, link_list *links)
{
    struct error ignored;

    programs_set_anchor(capture->programs, process->pid, tid);
    VECTOR_FOR_EACH(object, &process->probed) {
        struct link_request request = {*object, tid, ticket, .perf_links = true,
                                       .gated = process->facts->sampler == SAMPLER_GATE};

        if (!links_attach(capture->programs, &request, links, &ignored)) {
            link_closer_add(capture->closer, links);
            return false;
        }
    }
    return true;
}

/* Links of either kind go silent when the thread that they are tied to exits. */
void process_change_anchor(struct capture *capture, struct process *process, bool in_time)
{
    volatile struct wire_process *shared = process->space.shared;
    link_list links = {0};
    bool attached = false;
    uint32_t tid = 0;

    if (!shared || capture->stopped)
        return;

    /* The chosen thread may be on its way out too. Links that are closing need a ticket apart. */
    uint32_t ticket = shared->ticket;
    for (int tries = 0; !attached && tries < ANCHOR_TRIES; tries++) {
        tid = proc_find_thread(process->pid, process->anchor);
        if (!tid)
            return;
        ticket = ticket + WIRE_MAX_PROCESSES ?: WIRE_MAX_PROCESSES;
        attached = attach_to_thread(capture, process, tid, ticket, &links);
    }
    process->anchor = process->space.code.tid = tid;
    shared->perf_links = true;
    shared->previous_ticket = shared->ticket;
    shared->ticket = ticket;
    link_closer_add(capture->closer, &process->links);
    process->links = links;
    if (!attached) {
        string_list_add_once(
            &process->facts->notes,
            "no call was seen after the thread that the probes were tied to exited");
        process_send(capture, process, (struct event){.kind = EVENT_DROPPED, .size = 1});
    } else if (!in_time) {
        string_list_add_once(&process->facts->notes,
                             "the thread that the probes were tied to exited; calls may have been "
                             "missed until they were moved to another");
        process->scan_obstacle = "a block whose free was missed would look lost";
        allow_to_settle(process);
    }
}

void process_note_loader_change(struct capture *capture, struct process *process,
                                const struct wire_call *change)
{
    unsigned shortages = shortage_count();
    struct error error;

    address_space_apply_change(&process->space, change);
    process->loading = false;

    bool failed = !capture->stopped &&
                  !probe_new_objects(capture, process, &process->space.libraries, &error) &&
                  errno != ESRCH;
    if (has_lacked_descriptors(shortages, &error) || failed)
        give_up(capture, process, &error);
    vector_free(&process->space.libraries);
}

void process_note_refused_ptrace(struct capture *capture, struct process *process)
{
    static const char advice[] = "was refused ptrace, since memtrace ptraces the command and its "
                                 "children; add --no-follow --no-scan, or attach with -p";
    AUTO_FREE char *note = string_format("it %s", advice);

    string_list_add_once(&process->facts->notes, note);
    if (!capture->explained_ptrace)
        vector_push(&capture->notices,
                    string_format("%s (pid %u) %s", process->facts->comm, process->pid, advice));
    capture->explained_ptrace = true;
}

void process_sample_resident(struct capture *capture, struct process *process)
{
    struct proc_resident resident = proc_read_resident(process->anchor);

    if (process->space.shared)
        process->facts->overhead_ns = process->space.shared->cost_ns;
    if (process->facts && resident.bytes)
        process_send(capture, process,
                     (struct event){.kind = EVENT_RESIDENT,
                                    .time_ns = capture_elapsed_ns(capture),
                                    .size = resident.bytes,
                                    .anonymous_bytes = resident.anonymous_bytes});
}

/* Threads read the counter before their turn in the ring, so it can step back. */
static uint32_t drops_since(uint32_t drops, uint32_t earlier)
{
    return (uint32_t)MAX((int32_t)(drops - earlier), 0);
}

static void send_gap(struct capture *capture, struct process *process, uint32_t drops)
{
    uint32_t uncounted = drops_since(drops, process->drops_counted);

    process->drops_counted += uncounted;
    process_send(capture, process, (struct event){.kind = EVENT_DROPPED, .size = uncounted});
}

void process_pass_drops(struct capture *capture, struct process *process, uint32_t drops)
{
    if (!drops_since(drops, process->drops_passed))
        return;
    process->drops_passed = drops;
    send_gap(capture, process, drops);
}

void process_count_drops(struct capture *capture, struct process *process)
{
    const volatile struct wire_process *shared = process->space.shared;

    if (shared && shared->drops != process->drops_passed)
        send_gap(capture, process, shared->drops);
}

void process_silence(struct process *process)
{
    process->space.shared->previous_ticket = 0;
    process->space.shared->ticket = 0;
}

void process_unprobe(struct capture *capture, struct process *process)
{
    struct address_space *space = &process->space;

    if (space->shared) {
        process_silence(process);
        process_count_drops(capture, process);
        process->facts->overhead_ns = space->shared->cost_ns;
        capture->slots[space->slot] = NULL;
        address_space_free(space);
        space->shared = NULL;
    }
    link_closer_add(capture->closer, &process->links);
    sharing_leave(capture, process);
    vector_free(&process->probed);
    milestones_free(process);
    process->loading = false;
}

void process_unprobe_object(struct capture *capture, struct process *process,
                            const struct object *object)
{
    link_list closing = {0};

    for (size_t i = process->links.count; i-- > 0;) {
        if (process->links.items[i].object == object) {
            vector_push(&closing, process->links.items[i]);
            vector_remove(&process->links, &process->links.items[i]);
        }
    }
    VECTOR_FOR_EACH(probed, &process->probed) {
        if (*probed == object)
            vector_remove(&process->probed, probed);
    }
    if (closing.count)
        link_closer_add(capture->closer, &closing);
}

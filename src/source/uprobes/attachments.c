#include "source/uprobes/attachments.h"

#include "proc/procfs.h"
#include "source/uprobes/touches.h"

enum {
    ANCHOR_TRIES = 8,
    /*
     * Multi links are quicker to place and to remove than a set, and a few of them cost a hit
     * little.
     */
    MAX_MULTI_LINKED = 8,
};

/* The links that give a child of vfork its parent's probes. */
struct loan {
    uint32_t borrower_pid;
    link_list links;
};

static struct probed_process *self(struct attachment *attachment)
{
    return (struct probed_process *)attachment;
}

static void configure(struct attachment *attachment, struct attachment_settings settings)
{
    struct probed_process *process = self(attachment);

    if (settings.gate_counter != process->gate_counter)
        programs_set_gate(process->all->programs, process->pid,
                          (struct wire_gate){settings.gate, settings.gate_counter});
    process->gate_counter = settings.gate_counter;
    if (!python_layout_is_same(&settings.python, &process->python))
        programs_set_interpreter(process->all->programs, process->pid, &settings.python);
    process->python = settings.python;
    process->shared->runs_python = process->python.code_type != 0;
    process->shared->gating = settings.gate_counter ? WIRE_IS_GATED
                              : settings.may_move   ? WIRE_MAY_MOVE
                                                    : WIRE_STAYS;
    process->shared->is_spliced = settings.is_spliced;
    process->shared->can_hold = settings.can_hold;
    process->shared->has_glibc = settings.has_glibc;
    process->shared->recording = settings.is_recording;
}

static struct link_request request_for(const struct probed_process *process,
                                       struct probed_groups probed)
{
    return (struct link_request){.object = probed.object,
                                 .tid = process->anchor,
                                 .ticket = process->shared->ticket,
                                 .perf_links = process->shared->perf_links,
                                 .groups = probed.groups};
}

/* musl has only a pointer to its list, which is not set until the loader has relocated itself. */
static void locate_loader_list(volatile struct wire_process *shared, const struct module *module)
{
    const struct probe_plan *plan = probe_plan_for(module->object);

    if (shared->debug_address || (!plan->debug_address && !plan->debug_pointer))
        return;
    shared->debug_is_pointer = !plan->debug_address;
    shared->debug_address = module->bias + (plan->debug_address ?: plan->debug_pointer);
}

/*
 * Whether so many processes have links of their own to the object that the next should share a set.
 */
static bool is_crowded(const struct attachments *all, const struct object *object)
{
    size_t crowd = all->programs->multi_links ? MAX_MULTI_LINKED : 1;
    size_t count = 0;

    for (size_t slot = 0; slot < WIRE_MAX_PROCESSES && count < crowd; slot++) {
        if (!all->slots[slot])
            continue;
        VECTOR_FOR_EACH(each, &all->slots[slot]->objects)
            count += each->object == object && each->groups == GROUPS_WITHOUT_GATE;
    }
    return count >= crowd;
}

/* A set has no semaphores, and knows only one ticket of each process. */
static bool join_set(struct probed_process *process, struct object *object)
{
    const struct probe_plan *plan = probe_plan_for(object);
    struct sharing *sharing = &process->all->sharing;
    struct set_member member = {process->pid, process->anchor, process->shared->ticket,
                                &process->sets, &process->links};

    return sharing_is_enabled(sharing) && !plan->is_annotated && !plan->gate_state &&
           !process->shared->previous_ticket &&
           (sharing_has_object(sharing, object) || is_crowded(process->all, object)) &&
           sharing_join(sharing, &member, object);
}

static bool add_module(struct attachment *attachment, const struct module *module, unsigned groups,
                       struct error *error)
{
    struct probed_process *process = self(attachment);
    struct probed_groups probed = {module->object, groups};
    struct link_request request = request_for(process, probed);

    locate_loader_list(process->shared, module);
    process->shared->has_custom |= probe_plan_for(module->object)->custom_symbols.count > 0;
    if (!(groups == GROUPS_WITHOUT_GATE && join_set(process, module->object)) &&
        !links_attach(process->all->programs, &request, &process->links, error))
        return false;
    vector_push(&process->objects, probed);
    VECTOR_FOR_EACH(link, &process->links) {
        if (link->is_late)
            process->caveat = "another tracer is in the way on munmap, so mapped figures may be "
                              "off where threads map and unmap the same addresses at once";
    }
    return true;
}

/* In these two, `groups` of 0 stands for any. */
static void take_links(const struct object *object, unsigned groups, link_list *links,
                       link_list *taken)
{
    for (size_t i = links->count; i-- > 0;) {
        if (links->items[i].object == object && (!groups || links->items[i].groups == groups)) {
            vector_push(taken, links->items[i]);
            vector_remove(links, &links->items[i]);
        }
    }
}

static void take_groups(struct probed_process *process, const struct object *object,
                        unsigned groups, link_list *taken)
{
    take_links(object, groups, &process->links, taken);
    for (size_t i = process->objects.count; i-- > 0;) {
        struct probed_groups *each = &process->objects.items[i];

        if (each->object == object && (!groups || each->groups == groups))
            vector_remove(&process->objects, each);
    }
}

static void drop_groups(struct attachment *attachment, const struct object *object, unsigned groups)
{
    link_list closing = {0};

    take_groups(self(attachment), object, groups, &closing);
    if (closing.count)
        link_closer_add(self(attachment)->all->closer, &closing);
}

static bool lend(struct attachment *attachment, uint32_t borrower_pid, bool is_waiting)
{
    struct probed_process *lender = self(attachment);
    struct loan loan = {.borrower_pid = borrower_pid};
    bool is_covered = is_waiting;
    struct error ignored;

    /* Perf links, unlike multi links, fire in a child of vfork by themselves. */
    if (lender->shared->perf_links)
        return true;
    VECTOR_FOR_EACH(probed, &lender->objects) {
        const struct probe_plan *plan = probe_plan_for(probed->object);
        struct link_request request = request_for(lender, *probed);

        request.tid = borrower_pid;
        request.for_borrower = true;
        if (is_covered && (plan->allocators.count || plan->gate_state))
            is_covered = links_attach(lender->all->programs, &request, &loan.links, &ignored);
    }
    if (loan.links.count)
        vector_push(&lender->all->loans, loan);
    return is_covered;
}

static bool link_anew(struct probed_process *process, struct link_request request, link_list *links)
{
    struct error ignored;

    VECTOR_FOR_EACH(probed, &process->objects) {
        request.object = probed->object;
        request.groups = probed->groups;
        if (!links_attach(process->all->programs, &request, links, &ignored)) {
            link_closer_add(process->all->closer, links);
            return false;
        }
    }
    return true;
}

/* A new ticket for the same slot, since the old links still fire while they are being closed. */
static uint32_t ticket_after(uint32_t ticket)
{
    return ticket + WIRE_MAX_PROCESSES ?: WIRE_MAX_PROCESSES;
}

static void replace_links(struct probed_process *process, uint32_t ticket, link_list links)
{
    process->shared->previous_ticket = process->shared->ticket;
    process->shared->ticket = ticket;
    link_closer_add(process->all->closer, &process->links);
    process->links = links;
}

/* If there can be no new links, the old ones stay. That only costs time. */
static void narrow(struct attachment *attachment)
{
    struct probed_process *process = self(attachment);
    struct link_request request = {.tid = process->anchor,
                                   .ticket = ticket_after(process->shared->ticket),
                                   .perf_links = process->shared->perf_links};
    link_list links = {0};

    VECTOR_FOR_EACH(probed, &process->objects)
        probed->groups &= GROUP_OTHERS;
    if (!link_anew(process, request, &links))
        return;
    replace_links(process, request.ticket, links);
    sharing_leave(&process->all->sharing, process->pid, process->sets);
    process->sets = 0;
}

/* Links of either kind go silent when the thread that they are tied to exits. */
static enum anchor_change change_anchor(struct attachment *attachment, uint32_t *anchor)
{
    struct probed_process *process = self(attachment);
    volatile struct wire_process *shared = process->shared;
    uint32_t ticket = shared->ticket;
    link_list links = {0};
    bool is_linked = false;
    uint32_t tid = 0;

    /* The chosen thread may be on its way out too. Only perf links can be tied to any thread. */
    for (int tries = 0; !is_linked && tries < ANCHOR_TRIES; tries++) {
        tid = proc_find_thread(process->pid, process->anchor);
        if (!tid)
            return ANCHOR_KEPT;
        ticket = ticket_after(ticket);
        programs_set_anchor(process->all->programs, process->pid, tid);
        is_linked = link_anew(
            process, (struct link_request){.tid = tid, .ticket = ticket, .perf_links = true},
            &links);
    }
    *anchor = process->anchor = tid;
    shared->perf_links = true;
    replace_links(process, ticket, links);
    return is_linked ? ANCHOR_MOVED : ANCHOR_LOST;
}

static struct attachment_status status(const struct attachment *attachment)
{
    const struct probed_process *process = (const struct probed_process *)attachment;
    const volatile struct wire_process *shared = process->shared;

    return (struct attachment_status){.drops = shared->drops,
                                      .cost_ns = shared->cost_ns,
                                      .follows_loader = shared->debug_address != 0,
                                      .is_waiting_at_exit = shared->exit_wait == WIRE_WAITING,
                                      .has_return_probes = shared->has_return_probes,
                                      .caveat = process->caveat};
}

static const char *sample_touches(struct attachment *attachment)
{
    struct probed_process *process = self(attachment);
    struct bpf_program *program =
        programs_for_touches(process->all->programs, process->pid, process->slot);

    process->samples_touches = program != NULL;
    return program ? touches_sample(program, process->pid, &process->touch_events)
                   : "the kernel refused the program that samples page faults";
}

static void allow_exit(struct attachment *attachment)
{
    self(attachment)->shared->exit_wait = WIRE_WILL_NOT_WAIT;
}

static void silence(struct attachment *attachment)
{
    self(attachment)->shared->previous_ticket = 0;
    self(attachment)->shared->ticket = 0;
}

static void detach(struct attachment *attachment)
{
    struct probed_process *process = self(attachment);
    struct attachments *all = process->all;

    silence(attachment);
    all->slots[process->slot] = NULL;
    if (process->samples_touches)
        programs_end_touches(all->programs, process->pid);
    vector_append(&process->links, process->touch_events.items, process->touch_events.count);
    vector_free(&process->touch_events);
    link_closer_add(all->closer, &process->links);
    sharing_leave(&all->sharing, process->pid, process->sets);
    vector_free(&process->objects);
    vector_free(&process->libraries);
    word_map_free(&process->remapping_threads);
    free(process);
}

static const struct attachment_operations operations = {
    .configure = configure,
    .add_module = add_module,
    .drop_groups = drop_groups,
    .narrow = narrow,
    .lend = lend,
    .change_anchor = change_anchor,
    .status = status,
    .sample_touches = sample_touches,
    .allow_exit = allow_exit,
    .silence = silence,
    .detach = detach,
};

void attachments_begin(struct attachments *all, struct programs *programs)
{
    all->programs = programs;
    all->closer = link_closer_create();
    sharing_begin(&all->sharing, programs);
}

/* Returns a ticket whose slot is vacant, or 0. */
static uint32_t draw_ticket(struct attachments *all)
{
    for (int tries = 0; tries <= WIRE_MAX_PROCESSES; tries++) {
        uint32_t ticket = ++all->last_ticket;

        if (ticket && !all->slots[ticket % WIRE_MAX_PROCESSES])
            return ticket;
    }
    return 0;
}

struct attachment *attachments_add(struct attachments *all, const struct attach_request *request,
                                   struct error *error)
{
    uint32_t ticket = draw_ticket(all);
    uint32_t slot = ticket % WIRE_MAX_PROCESSES;

    if (!ticket) {
        error_set(error, "memtrace already traces its limit of %d processes at once",
                  WIRE_MAX_PROCESSES);
        return NULL;
    }

    struct probed_process *process = all->slots[slot] = memory_zeroed(1, sizeof(*process));
    *process = (struct probed_process){.attachment = {&operations},
                                       .all = all,
                                       .host_process = request->process,
                                       .space = request->space,
                                       .shared = &all->programs->processes[slot],
                                       .slot = slot,
                                       .pid = request->pid,
                                       .anchor = request->anchor};
    *process->shared = (struct wire_process){
        .ticket = ticket,
        .pid = request->pid,
        .exit_wait = request->waits_at_exit ? WIRE_WILL_WAIT : WIRE_WILL_NOT_WAIT,
        .seed = request->seed,
        /* A multi link can be tied only to the leader. */
        .perf_links = !all->programs->multi_links || request->anchor != request->pid};
    configure(&process->attachment, request->settings);
    rule_table_subscribe(&process->rules, all->programs, slot, request->space);
    return &process->attachment;
}

void attachments_end_loan(struct attachments *all, uint32_t borrower_pid)
{
    VECTOR_FOR_EACH(loan, &all->loans) {
        if (loan->borrower_pid == borrower_pid) {
            link_closer_add(all->closer, &loan->links);
            vector_remove(&all->loans, loan);
            return;
        }
    }
}

void attachments_forget_object(struct attachments *all, const struct object *object)
{
    link_list closing = {0};

    for (size_t slot = 0; slot < WIRE_MAX_PROCESSES; slot++) {
        if (all->slots[slot])
            take_groups(all->slots[slot], object, 0, &closing);
    }
    VECTOR_FOR_EACH(loan, &all->loans)
        take_links(object, 0, &loan->links, &closing);
    if (closing.count)
        link_closer_add(all->closer, &closing);
}

void attachments_wait(struct attachments *all)
{
    link_closer_wait(all->closer);
    sharing_wait(&all->sharing);
}

void attachments_free(struct attachments *all)
{
    link_closer_destroy(all->closer);
    sharing_free(&all->sharing);
    vector_free(&all->loans);
}

#include "trace/tracer.h"

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "analysis/balance.h"
#include "base/clock.h"
#include "source/bare/bare.h"
#include "source/uprobes/uprobes.h"
#include "trace/earlier_scans.h"
#include "trace/forerunner.h"
#include "trace/lookout.h"
#include "trace/releaser.h"
#include "trace/retention.h"
#include "trace/snapshot.h"

enum {
    MAX_ENDINGS = 4096
};

struct tracer {
    struct tracer_options options;
    struct capture *capture;
    struct debuginfod *debuginfod;
    struct symbolizer *symbolizer;
    struct namer *namer;
    struct watcher *watcher;
    pthread_t thread;
    bool joinable;
    int over_descriptor;
    _Atomic uint64_t ready_ns;
    _Atomic bool wants_finish;
    _Atomic bool wants_snapshot;
    _Atomic bool wants_scan;

    /* The tracing thread's, until it is over */
    struct ledger_group group;
    traced_processes processes;
    struct retention retention;
    struct releaser releaser;
    struct forerunner forerunner;
    struct lookout lookout;
    uint64_t end_ns; /* of the run, once it has ended */
    bool failed;
    struct error failure;

    pthread_mutex_t profiling; /* one profile is made at a time */
    struct balance balance;
    struct earlier_scans earlier_scans;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    pid_list offers;
    process_ending_list endings;
    struct snapshot *snapshot;
    bool over;
};

static void observe(void *context, const struct occurrence *occurrence)
{
    const struct traced_process *process = context;

    watcher_offer(process->watcher, process->facts, occurrence);
}

static void *add_process(void *context, const struct process_facts *facts, void *parent)
{
    struct tracer *tracer = context;
    struct traced_process *process = memory_zeroed(1, sizeof(*process));

    process->facts = facts;
    process->parent = parent;
    process->is_fork = parent != NULL;
    process->keep_graph = tracer->options.keep_graphs;
    process->ledger = parent
                          ? ledger_fork(((struct traced_process *)parent)->ledger, facts->start_ns)
                          : ledger_create(&tracer->group, facts->from_start, facts->start_ns);
    if (tracer->watcher) {
        unsigned kinds = watches_kinds(tracer->options.watcher.watches);

        process->watcher = tracer->watcher;
        process->watches_leaks = kinds >> OCCURRENCE_LEAK & 1;
        ledger_observe(process->ledger, (struct observer){kinds, observe, process});
    }
    return vector_push(&tracer->processes, process);
}

static void end_process(void *context, void *ended)
{
    struct tracer *tracer = context;
    struct traced_process *process = ended;
    const struct process_facts *facts = process->facts;

    lookout_forget(&tracer->lookout, process);
    if (!tracer->options.capture.takes_offers)
        return;
    retention_add(&tracer->retention, process);
    pthread_mutex_lock(&tracer->lock);
    if (!tracer->options.capture.selection && tracer->endings.count < MAX_ENDINGS)
        vector_push(&tracer->endings,
                    (struct process_ending){facts->pid, facts->ending, facts->ending_number,
                                            facts->was_let_go});
    pthread_mutex_unlock(&tracer->lock);
}

static void apply(void *process, const struct event *event)
{
    ledger_apply(((struct traced_process *)process)->ledger, event);
}

static bool prefetch(void *process, uint64_t address)
{
    return ledger_prefetch(((struct traced_process *)process)->ledger, address);
}

static struct heap_state heap_state(void *process)
{
    return ledger_heap_state(((struct traced_process *)process)->ledger);
}

static address_list list_blocks(void *process)
{
    struct ledger_contents contents =
        ledger_list_contents(((struct traced_process *)process)->ledger, false, false);
    address_list addresses = {0};

    VECTOR_FOR_EACH(block, &contents.blocks)
        vector_push(&addresses, block->address);
    ledger_contents_free(&contents);
    return addresses;
}

/* While other processes run on, the terminal is theirs. */
static struct progress *scan_progress(const struct tracer *tracer)
{
    bool is_awaited =
        tracer->wants_finish || tracer->wants_scan || capture_process_count(tracer->capture) == 1;

    return is_awaited ? tracer->options.progress : NULL;
}

static void read_memory(void *context, void *process, const struct scan_request *request)
{
    struct tracer *tracer = context;

    traced_process_read(process, request, capture_elapsed_ns(tracer->capture),
                        scan_progress(tracer));
}

static void offer_look(void *context, void *process, const struct look_offer *offer)
{
    struct tracer *tracer = context;
    struct traced_process *traced = process;

    object_types_step(&traced->types, traced->ledger, offer->tid);
    lookout_take_offer(&tracer->lookout, process, offer, capture_elapsed_ns(tracer->capture));
}

static void conclude_scan(void *context, void *process, bool is_whole, uint64_t pause_ns)
{
    struct tracer *tracer = context;

    if (is_whole)
        traced_process_conclude_scan(process, pause_ns, capture_elapsed_ns(tracer->capture),
                                     scan_progress(tracer));
    else
        scan_result_free(&((struct traced_process *)process)->result);
}

static void confirm_scan(void *context, void *process)
{
    traced_process_confirm_scan(process, scan_progress(context));
}

static void ready(void *context)
{
    struct tracer *tracer = context;

    if (tracer->options.on_ready)
        tracer->options.on_ready(tracer->options.context, capture_process_count(tracer->capture));
    tracer->ready_ns = clock_now_ns();
}

static void notice(void *context, const char *text)
{
    struct tracer *tracer = context;

    tracer->options.on_notice(tracer->options.context, text);
}

static struct snapshot *take_snapshot(struct tracer *tracer)
{
    struct snapshot *snapshot =
        snapshot_take(tracer->capture, &tracer->processes, &tracer->group,
                      tracer->end_ns ?: capture_elapsed_ns(tracer->capture));
    char *note = retention_describe(&tracer->retention);

    if (note)
        snapshot_add_note(snapshot, note);
    return snapshot;
}

static void publish(struct tracer *tracer, struct snapshot *snapshot, bool over)
{
    pthread_mutex_lock(&tracer->lock);
    if (snapshot)
        tracer->snapshot = snapshot;
    tracer->over = over;
    pthread_cond_signal(&tracer->changed);
    pthread_mutex_unlock(&tracer->lock);
}

static void serve_snapshot(struct tracer *tracer)
{
    capture_catch_up(tracer->capture);
    if (tracer->wants_scan && !tracer->group.sampling.interval)
        capture_scan(tracer->capture, false);
    tracer->wants_scan = false;
    publish(tracer, take_snapshot(tracer), false);
}

static bool begin(struct tracer *tracer)
{
    if (tracer->options.launch)
        return capture_launch(tracer->capture, tracer->options.launch, &tracer->failure);
    VECTOR_FOR_EACH(pid, tracer->options.pids) {
        if (!capture_attach(tracer->capture, *pid, &tracer->failure))
            return false;
    }
    VECTOR_FOR_EACH(pid, tracer->options.pids)
        capture_attach_children(tracer->capture, *pid);
    return true;
}

/* Returns whether there are processes, or may yet be. */
static bool tend_processes(struct tracer *tracer)
{
    if (!tracer->options.capture.takes_offers)
        return capture_has_work(tracer->capture);
    retention_trim(&tracer->retention, &tracer->processes, tracer->capture);
    pthread_mutex_lock(&tracer->lock);
    VECTOR_FOR_EACH(pid, &tracer->offers)
        capture_offer(tracer->capture, *pid);
    vector_free(&tracer->offers);
    pthread_mutex_unlock(&tracer->lock);
    return true;
}

/*
 * A server is asked only for the files that the report turns out to need. A short run's names are
 * found while the kernel removes its probes, which takes about as long.
 */
static void tend_objects(struct tracer *tracer)
{
    enum {
        SHORT_RUN_MS = 400
    };
    bool runs_ahead = tracer->options.launch && !tracer->debuginfod &&
                      (tracer->options.capture.lacks_bpf ||
                       capture_elapsed_ns(tracer->capture) > SHORT_RUN_MS * MILLISECOND_NS);

    if (!runs_ahead ||
        !forerunner_step(&tracer->forerunner, &capture_stacks(tracer->capture)->frames))
        releaser_step(&tracer->releaser);
}

static void *trace(void *argument)
{
    struct tracer *tracer = argument;
    bool working = begin(tracer);

    while (working && !tracer->wants_finish && tend_processes(tracer) &&
           !capture_is_at_match(tracer->capture) && !capture_has_run_out(tracer->capture)) {
        working = capture_step(tracer->capture, &tracer->failure);
        tend_objects(tracer);
        lookout_step(&tracer->lookout);
        if (tracer->wants_snapshot) {
            tracer->wants_snapshot = false;
            serve_snapshot(tracer);
        }
    }
    tracer->failed = !working;
    if (working && tracer->options.capture.scans)
        capture_scan(tracer->capture, true);
    capture_finish(tracer->capture);
    tracer->end_ns = capture_elapsed_ns(tracer->capture);
    publish(tracer, NULL, true);
    eventfd_write(tracer->over_descriptor, 1);
    return NULL;
}

struct tracer *tracer_start(const struct tracer_options *options, struct error *error)
{
    struct tracer *tracer = memory_zeroed(1, sizeof(*tracer));
    struct capture_sink sink = {tracer,     add_process, end_process,   apply,        prefetch,
                                heap_state, read_memory, conclude_scan, confirm_scan, ready,
                                notice,     list_blocks, offer_look};

    tracer->options = *options;
    tracer->group.limits = ledger_default_limits;
    tracer->group.sampling =
        (struct sampling){options->capture.sample_interval, options->capture.seed};
    tracer->debuginfod = options->use_debuginfod ? debuginfod_create(error) : NULL;
    tracer->symbolizer =
        symbolizer_create(&(struct debug_sources){options->capture.folders, tracer->debuginfod});
    tracer->namer = namer_create(tracer->symbolizer, options->progress);
    tracer->over_descriptor = eventfd(0, EFD_CLOEXEC);
    pthread_mutex_init(&tracer->lock, NULL);
    pthread_mutex_init(&tracer->profiling, NULL);
    pthread_cond_init(&tracer->changed, NULL);
    if (tracer->debuginfod || !options->use_debuginfod)
        tracer->capture = capture_create(
            &options->capture, options->capture.lacks_bpf ? bare_open : uprobes_open, &sink, error);
    if (tracer->capture && options->watcher.watches)
        tracer->watcher = watcher_create(&options->watcher, tracer->capture, tracer->symbolizer);
    tracer->forerunner.symbolizer = tracer->symbolizer;
    tracer->releaser =
        (struct releaser){tracer->capture, tracer->symbolizer, .profiling = &tracer->profiling};
    if (tracer->capture) {
        int cause = pthread_create(&tracer->thread, NULL, trace, tracer);

        tracer->joinable = cause == 0;
        if (tracer->joinable)
            return tracer;
        error_set(error, "cannot start a thread: %s; check the limits in `ulimit -a`",
                  strerror(cause));
    }
    tracer_destroy(tracer);
    return NULL;
}

void tracer_begin_finish(struct tracer *tracer)
{
    tracer->wants_finish = true;
    capture_wake(tracer->capture);
}

bool tracer_finish(struct tracer *tracer, struct error *error)
{
    if (tracer->joinable) {
        tracer_begin_finish(tracer);
        pthread_join(tracer->thread, NULL);
        tracer->joinable = false;
        /* A command is ptraced while that thread lives, and must not wait for these looks. */
        pthread_mutex_lock(&tracer->profiling);
        lookout_finish(&tracer->lookout);
        pthread_mutex_unlock(&tracer->profiling);
    }
    if (tracer->failed)
        *error = tracer->failure;
    return !tracer->failed;
}

void tracer_destroy(struct tracer *tracer)
{
    struct error ignored;

    if (!tracer)
        return;
    tracer_finish(tracer, &ignored);
    forerunner_finish(&tracer->forerunner);
    releaser_finish(&tracer->releaser);
    balance_free(&tracer->balance);
    earlier_scans_free(&tracer->earlier_scans);
    watcher_destroy(tracer->watcher);
    namer_destroy(tracer->namer);
    symbolizer_destroy(tracer->symbolizer);
    debuginfod_destroy(tracer->debuginfod);
    VECTOR_FOR_EACH(process, &tracer->processes)
        traced_process_destroy(*process);
    vector_free(&tracer->processes);
    vector_free(&tracer->retention.ended);
    vector_free(&tracer->offers);
    vector_free(&tracer->endings);
    label_store_free(&tracer->group.labels);
    capture_destroy(tracer->capture);
    cleanup_descriptor(&tracer->over_descriptor);
    pthread_cond_destroy(&tracer->changed);
    pthread_mutex_destroy(&tracer->lock);
    pthread_mutex_destroy(&tracer->profiling);
    free(tracer);
}

struct profile *tracer_profile(struct tracer *tracer, bool with_scan)
{
    pthread_mutex_lock(&tracer->profiling);
    tracer->wants_scan = with_scan;
    tracer->wants_snapshot = true;
    capture_wake(tracer->capture);

    pthread_mutex_lock(&tracer->lock);
    while (!tracer->snapshot && !tracer->over)
        pthread_cond_wait(&tracer->changed, &tracer->lock);
    struct snapshot *snapshot = tracer->snapshot ? tracer->snapshot : take_snapshot(tracer);
    tracer->snapshot = NULL;
    pthread_mutex_unlock(&tracer->lock);
    struct profile *profile = snapshot_into_profile(snapshot, tracer->namer, tracer->symbolizer,
                                                    tracer->options.progress);

    balance_settle(&tracer->balance, profile);
    if (with_scan)
        earlier_scans_note(&tracer->earlier_scans, profile);
    earlier_scans_apply(&tracer->earlier_scans, profile);
    pthread_mutex_unlock(&tracer->profiling);
    return profile;
}

void tracer_offer(struct tracer *tracer, uint32_t pid)
{
    pthread_mutex_lock(&tracer->lock);
    vector_push(&tracer->offers, pid);
    pthread_mutex_unlock(&tracer->lock);
    capture_wake(tracer->capture);
}

process_ending_list tracer_take_endings(struct tracer *tracer)
{
    pthread_mutex_lock(&tracer->lock);
    process_ending_list endings = tracer->endings;

    tracer->endings = (process_ending_list){0};
    pthread_mutex_unlock(&tracer->lock);
    return endings;
}

uint64_t tracer_origin_ns(const struct tracer *tracer)
{
    return clock_now_ns() - capture_elapsed_ns(tracer->capture);
}

int tracer_descriptor(const struct tracer *tracer)
{
    return tracer->over_descriptor;
}

uint64_t tracer_ready_ns(const struct tracer *tracer)
{
    return tracer->ready_ns;
}

struct watcher *tracer_watcher(const struct tracer *tracer)
{
    return tracer->watcher;
}

void tracer_wait_unprobed(struct tracer *tracer)
{
    capture_wait_unprobed(tracer->capture);
}

uint64_t tracer_command_signalled_ns(const struct tracer *tracer, int signal)
{
    return capture_command_signalled_ns(tracer->capture, signal);
}

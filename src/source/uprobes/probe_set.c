#include "source/uprobes/probe_set.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "source/uprobes/tracefs.h"

enum {
    RETRY_MS = 20,
    PATIENCE_MS = 60000,
};

struct probe_set {
    int tracefs;
    uint64_t group;
    VECTOR(uint32_t) ids;
    link_list programs;
    bool is_whole;
    bool has_thread;
    pthread_t thread;
};

/*
 * The event is never enabled. While it is open, the kernel puts the probe's breakpoint into that
 * process.
 */
static int open_event(uint32_t id, uint32_t tid)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_TRACEPOINT, .size = sizeof(attributes), .config = id, .disabled = true};

    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool attach(struct probe_set *set, const struct bpf_program *program,
                   union wire_cookie cookie, pid_t keeper)
{
    LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = cookie.bits);
    int event = open_event(*vector_last(&set->ids), (uint32_t)keeper);
    struct bpf_link *link =
        event < 0 ? NULL : bpf_program__attach_perf_event_opts(program, event, &options);

    if (link)
        vector_push(&set->programs, (struct link){.perf = link});
    else
        cleanup_descriptor(&event);
    return link != NULL;
}

static bool attach_all(struct probe_set *set, const struct uprobe_programs *uprobes,
                       struct object *object, uint32_t number, pid_t keeper)
{
    /* In the order of links_attach. */
    for (enum probe_kind kind = PROBE_EXIT; kind <= PROBE_ENTRY; kind++) {
        VECTOR_FOR_EACH(probe, &probe_plan_for(object)->probes) {
            union wire_cookie cookie = probe->cookie;

            if (probe->kind != kind)
                continue;
            cookie.is_shared = true;
            cookie.ticket = number;

            uint32_t id = tracefs_define(set->tracefs, set->group, set->ids.count, object, probe);
            vector_push(&set->ids, id);
            if (!id || !attach(set, kind == PROBE_ENTRY ? uprobes->on_entry : uprobes->on_leave,
                               cookie, keeper))
                return false;
        }
    }
    return true;
}

/*
 * A BPF program runs for all members, but must be attached to one perf event. The process of that
 * event would keep the breakpoints as long as the set lasts. So the event is opened on a child of
 * memtrace's own, which then ends.
 */
struct probe_set *probe_set_create(struct programs *programs, int tracefs, struct object *object,
                                   uint32_t number)
{
    struct probe_set *set = memory_zeroed(1, sizeof(*set));
    struct uprobe_programs uprobes;
    struct error ignored;
    int ends[2];

    set->tracefs = tracefs;
    if (getrandom(&set->group, sizeof(set->group), GRND_INSECURE) < 0 ||
        !programs_for_links(programs, true, &uprobes, &ignored) || pipe2(ends, O_CLOEXEC) != 0)
        return set;

    pid_t keeper = fork();
    if (keeper == 0) {
        close(ends[1]);
        _exit(read(ends[0], &(char){0}, 1) != 0);
    }
    set->is_whole = keeper > 0 && attach_all(set, &uprobes, object, number, keeper);
    close(ends[0]);
    close(ends[1]);
    if (keeper > 0)
        waitpid(keeper, NULL, 0);
    return set;
}

bool probe_set_admit(const struct probe_set *set, uint32_t tid, link_list *links,
                     struct error *error)
{
    if (!set->is_whole)
        return error_set(error, "the probes of the set could not be placed");
    VECTOR_FOR_EACH(id, &set->ids) {
        int event = open_event(*id, tid);

        if (event < 0)
            return error_set_cause(error, errno, "cannot open a perf event: %s", strerror(errno));
        vector_push(links, (struct link){.descriptor = event});
    }
    return true;
}

static void *take_down(void *argument)
{
    struct probe_set *set = argument;

    VECTOR_FOR_EACH(link, &set->programs)
        link_close(*link);
    for (size_t index = 0, waited_ms = 0; index < set->ids.count; index++) {
        for (; !tracefs_remove(set->tracefs, set->group, index) && waited_ms < PATIENCE_MS;
             waited_ms += RETRY_MS)
            clock_sleep_ns(RETRY_MS * MILLISECOND_NS);
    }
    return NULL;
}

void probe_set_retire(struct probe_set *set)
{
    set->has_thread = pthread_create(&set->thread, NULL, take_down, set) == 0;
    if (!set->has_thread)
        take_down(set);
}

bool probe_set_reap(struct probe_set *set, bool wait)
{
    if (set->has_thread && (wait ? pthread_join : pthread_tryjoin_np)(set->thread, NULL) != 0)
        return false;
    vector_free(&set->ids);
    vector_free(&set->programs);
    free(set);
    return true;
}

#include "source/uprobes/links.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/own_program.h"
#include "base/shortage.h"
#include "object/probe_plan.h"
#include "source/uprobes/multi_link.h"

/* Probes of one file that run one program. */
struct batch {
    const struct bpf_program *program;
    const char *path;
    uint32_t tid;
    uint32_t ticket;
    bool for_borrower;
    bool perf_links;
    link_list *links;
    const struct object *object;
    unsigned groups;
};

typedef VECTOR(const struct probe *) chosen_probes;

static uint64_t cookie_for(const struct batch *batch, const struct probe *probe)
{
    union wire_cookie cookie = probe->cookie;

    cookie.ticket = batch->ticket;
    cookie.for_borrower = batch->for_borrower;
    return cookie.bits;
}

static bool attach_multi(const struct batch *batch, const struct probe *const *probes, size_t count)
{
    AUTO_FREE uint64_t *columns = memory_zeroed(3 * count, sizeof(*columns));

    for (size_t i = 0; i < count; i++) {
        columns[i] = probes[i]->file_offset;
        columns[count + i] = probes[i]->semaphore_offset;
        columns[2 * count + i] = cookie_for(batch, probes[i]);
    }

    int link = multi_link_create(&(struct multi_link_request){
        .program = bpf_program__fd(batch->program),
        .path = batch->path,
        .offsets = columns,
        .semaphore_offsets = columns + count,
        .cookies = columns + 2 * count,
        .count = (uint32_t)count,
        .pid = (int32_t)batch->tid,
    });
    if (link >= 0)
        vector_push(
            batch->links,
            (struct link){.descriptor = link, .object = batch->object, .groups = batch->groups});
    return link >= 0;
}

static bool attach_one(const struct batch *batch, const struct probe *probe)
{
    if (!batch->perf_links)
        return attach_multi(batch, &probe, 1);

    LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookie_for(batch, probe),
                .ref_ctr_offset = probe->semaphore_offset);
    struct bpf_link *link = bpf_program__attach_uprobe_opts(
        batch->program, (pid_t)batch->tid, batch->path, probe->file_offset, &options);

    if (link)
        vector_push(batch->links,
                    (struct link){.perf = link, .object = batch->object, .groups = batch->groups});
    return link != NULL;
}

/*
 * All probes on one instruction must name the same semaphore, or else the kernel says EINVAL. Some
 * tracers name one by mistake. Returns the probe that found no place, or NULL.
 */
static const struct probe *attach_all(const struct batch *batch, const chosen_probes *probes,
                                      const struct probe *end)
{
    if (!probes->count || (!batch->perf_links && attach_multi(batch, probes->items, probes->count)))
        return NULL;
    if (!batch->perf_links && errno != EINVAL)
        return probes->items[0];
    VECTOR_FOR_EACH(each, probes) {
        const struct probe *probe = *each;

        while (!attach_one(batch, probe)) {
            if (errno != EINVAL || ++probe == end || probe->kind != PROBE_SPARE)
                return *each;
        }
        vector_last(batch->links)->is_late =
            probe->cookie.action == WIRE_UNMAP && probe->cookie.is_late;
    }
    return NULL;
}

static const struct probe *attach_kind(const struct bpf_program *program,
                                       const struct link_request *request, enum probe_kind kind,
                                       link_list *links)
{
    /* The open file, not its path, which may name another file by now or here. */
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", request->object->descriptor);
    const struct probe_plan *plan = probe_plan_for(request->object);
    struct batch batch = {program,
                          path,
                          request->tid,
                          request->ticket,
                          request->for_borrower,
                          request->perf_links,
                          links,
                          request->object,
                          request->groups};
    chosen_probes probes = {0};

    VECTOR_FOR_EACH(probe, &plan->probes) {
        if (probe->kind == kind && (probe_group_of(probe) & request->groups))
            vector_push(&probes, probe);
    }

    const struct probe *refused =
        attach_all(&batch, &probes, probes.count ? vector_last(&plan->probes) + 1 : NULL);
    vector_free(&probes);
    return refused;
}

static bool explain(const struct object *object, const struct probe *refused, int cause,
                    struct error *error)
{
    errno = cause;
    shortage_check(-1);

    const char *advice = cause == ESRCH ? "the process has ended"
                         : cause == EACCES && geteuid() != 0
                             ? "run memtrace as root, or add CAP_SYS_ADMIN"
                             : "see `memtrace doctor`";

    if (refused && cause == EINVAL)
        return error_set_cause(
            error, cause,
            "cannot probe %s in %s: another tracer has a probe there that the kernel cannot "
            "share, as bcc's memleak does; stop that tracer",
            refused->function, object->path);
    return error_set_cause(error, cause, "cannot place probes in %s: %s; %s", object->path,
                           strerror(cause), advice);
}

/*
 * The exits get their probes before the entries, so that no call is entered whose exit would go
 * unseen. On one instruction the newest link runs first, so before_annotation is attached last.
 */
bool links_attach(struct programs *programs, const struct link_request *request, link_list *links,
                  struct error *error)
{
    struct uprobe_programs uprobes;

    if (!programs_for_links(programs, request->perf_links, &uprobes, error))
        return explain(request->object, NULL, error->cause, error);

    const struct probe *refused = attach_kind(uprobes.on_leave, request, PROBE_EXIT, links)
                                      ?: attach_kind(uprobes.on_entry, request, PROBE_ENTRY, links);
    if (!refused && bpf_program__autoload(uprobes.before_annotation))
        refused = attach_kind(uprobes.before_annotation, request, PROBE_BEFORE_ANNOTATION, links);
    return !refused || explain(request->object, refused, errno, error);
}

bool links_attach_to_self(struct programs *programs, const uint64_t *offsets, size_t count,
                          link_list *links)
{
    struct batch batch = {.path = own_program_path(),
                          .tid = (uint32_t)getpid(),
                          .perf_links = !programs->multi_links,
                          .links = links};
    struct uprobe_programs uprobes;
    struct error ignored;

    if (!programs_for_links(programs, batch.perf_links, &uprobes, &ignored))
        return false;
    batch.program = uprobes.on_entry;
    for (size_t i = 0; i < count; i++) {
        if (!attach_one(&batch, &(struct probe){.file_offset = offsets[i]}))
            return false;
    }
    return true;
}

void link_close(struct link link)
{
    if (link.perf)
        bpf_link__destroy(link.perf);
    else
        close(link.descriptor);
}

#include "capture/links.h"

#include <bpf/libbpf.h>
#include <unistd.h>

#include "capture/multi_link.h"
#include "object/probe_plan.h"

struct batch {
    const char *path;
    uint32_t tid;
    bool at_return;
    VECTOR(uint64_t) offsets;
    VECTOR(uint64_t) cookies;
    VECTOR(uint64_t) semaphores;
};

static bool attach_multi(const struct bpf_program *program, const struct batch *batch,
                         link_list *links)
{
    int link = multi_link_create(&(struct multi_link_request){
        .program = bpf_program__fd(program),
        .path = batch->path,
        .offsets = batch->offsets.items,
        .semaphore_offsets = batch->semaphores.items,
        .cookies = batch->cookies.items,
        .count = (uint32_t)batch->offsets.count,
        .at_return = batch->at_return,
        .pid = (int32_t)batch->tid,
    });

    if (link >= 0)
        vector_push(links, (struct link){.descriptor = link});
    return link >= 0;
}

static bool attach_perf(const struct bpf_program *program, const struct batch *batch,
                        link_list *links)
{
    for (size_t i = 0; i < batch->offsets.count; i++) {
        LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = batch->cookies.items[i],
                    .retprobe = batch->at_return,
                    .ref_ctr_offset = batch->semaphores.count ? batch->semaphores.items[i] : 0);
        struct bpf_link *link = bpf_program__attach_uprobe_opts(
            program, (pid_t)batch->tid, batch->path, batch->offsets.items[i], &options);

        if (!link)
            return false;
        vector_push(links, (struct link){.perf = link});
    }
    return true;
}

static bool attach_kind(const struct bpf_program *program, const struct link_request *request,
                        enum probe_kind kind, link_list *links)
{
    /* The open file, not its path, which may name another file by now or here. */
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", request->object->descriptor);
    struct batch batch = {.path = path, .tid = request->tid, .at_return = kind == PROBE_RETURN};

    VECTOR_FOR_EACH(probe, &probe_plan_for(request->object)->probes) {
        union wire_cookie cookie = probe->cookie;

        if (probe->kind != kind ||
            (request->gated ? cookie.behind_gate : cookie.action == WIRE_GATE))
            continue;
        cookie.ticket = request->ticket;
        cookie.for_borrower = request->for_borrower;
        vector_push(&batch.offsets, probe->file_offset);
        vector_push(&batch.cookies, cookie.bits);
        vector_push(&batch.semaphores, probe->semaphore_offset);
    }

    bool attached = !batch.offsets.count ||
                    (request->perf_links ? attach_perf : attach_multi)(program, &batch, links);
    vector_free(&batch.semaphores);
    vector_free(&batch.offsets);
    vector_free(&batch.cookies);
    return attached;
}

/* Entries follow returns, so that no call is entered whose return would go unseen. The newest link
 * runs first. */
bool links_attach(struct programs *programs, const struct link_request *request, link_list *links)
{
    struct uprobe_programs uprobes;

    return programs_for_links(programs, request->perf_links, &uprobes) &&
           attach_kind(uprobes.on_return, request, PROBE_RETURN, links) &&
           attach_kind(uprobes.on_return, request, PROBE_EXIT, links) &&
           attach_kind(uprobes.on_entry, request, PROBE_ENTRY, links) &&
           (!bpf_program__autoload(uprobes.before_annotation) ||
            attach_kind(uprobes.before_annotation, request, PROBE_BEFORE_ANNOTATION, links));
}

bool links_attach_to_self(struct programs *programs, const uint64_t *offsets, size_t count,
                          link_list *links)
{
    struct batch batch = {.path = "/proc/self/exe", .tid = (uint32_t)getpid()};
    bool perf_links = !programs->multi_links;
    struct uprobe_programs uprobes;

    vector_append(&batch.offsets, offsets, count);
    while (batch.cookies.count < count)
        vector_push(&batch.cookies, 0);

    bool attached = programs_for_links(programs, perf_links, &uprobes) &&
                    (perf_links ? attach_perf : attach_multi)(uprobes.on_entry, &batch, links);
    vector_free(&batch.offsets);
    vector_free(&batch.cookies);
    return attached;
}

void link_close(struct link link)
{
    if (link.perf)
        bpf_link__destroy(link.perf);
    else
        close(link.descriptor);
}

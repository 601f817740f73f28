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
};

static bool attach_multi(const struct bpf_program *program, const struct batch *batch,
                         link_list *links)
{
    int link = multi_link_create(&(struct multi_link_request){
        .program = bpf_program__fd(program),
        .path = batch->path,
        .offsets = batch->offsets.items,
        .cookies = batch->cookies.items,
        .count = (uint32_t)batch->offsets.count,
        .at_return = batch->at_return,
        .pid = (int32_t)batch->tid,
    });

    if (link >= 0)
        vector_push(links, (struct link){.multi = link});
    return link >= 0;
}

static bool attach_perf(const struct bpf_program *program, const struct batch *batch,
                        link_list *links)
{
    for (size_t i = 0; i < batch->offsets.count; i++) {
        LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = batch->cookies.items[i],
                    .retprobe = batch->at_return);
        struct bpf_link *link = bpf_program__attach_uprobe_opts(
            program, (pid_t)batch->tid, batch->path, batch->offsets.items[i], &options);

        if (!link)
            return false;
        vector_push(links, (struct link){.multi = -1, .perf = link});
    }
    return true;
}

static bool attach_side(const struct programs *programs, const struct link_request *request,
                        bool at_return, link_list *links)
{
    const struct bpf_program *program = at_return ? programs->on_return : programs->on_entry;
    /* The open file, not its path, which may name another file by now or here. */
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", request->object->descriptor);
    struct batch batch = {.path = path, .tid = request->tid, .at_return = at_return};

    VECTOR_FOR_EACH(probe, &probe_plan_for(request->object)->probes) {
        union wire_cookie cookie = probe->cookie;

        if (at_return && !probe->has_return)
            continue;
        cookie.ticket = request->ticket;
        cookie.for_borrower = request->for_borrower;
        vector_push(&batch.offsets, probe->file_offset);
        vector_push(&batch.cookies, cookie.bits);
    }

    bool attached = !batch.offsets.count ||
                    (programs->multi_links ? attach_multi : attach_perf)(program, &batch, links);
    vector_free(&batch.offsets);
    vector_free(&batch.cookies);
    return attached;
}

/* Returns come first, so that no call is entered whose return would go unseen. */
bool links_attach(const struct programs *programs, const struct link_request *request,
                  link_list *links)
{
    return attach_side(programs, request, true, links) &&
           attach_side(programs, request, false, links);
}

void link_close(struct link link)
{
    if (link.perf)
        bpf_link__destroy(link.perf);
    else
        close(link.multi);
}

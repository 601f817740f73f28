#include "source/uprobes/multi_link.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

/* The link_create.uprobe_multi member of union bpf_attr. */
struct link_attributes {
    uint32_t program;
    uint32_t target;
    uint32_t attach_type;
    uint32_t link_flags;
    uint64_t path;
    uint64_t offsets;
    uint64_t counter_offsets;
    uint64_t cookies;
    uint32_t count;
    uint32_t flags;
    int32_t pid;
    uint32_t padding;
};

int multi_link_create(const struct multi_link_request *request)
{
    struct link_attributes attributes = {
        .program = (uint32_t)request->program,
        .attach_type = MULTI_LINK_ATTACH_TYPE,
        .path = (uintptr_t)request->path,
        .offsets = (uintptr_t)request->offsets,
        .counter_offsets = (uintptr_t)request->semaphore_offsets,
        .cookies = (uintptr_t)request->cookies,
        .count = request->count,
        .pid = request->pid,
    };

    if (request->pid == 0) {
        errno = EINVAL;
        return -1;
    }
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

/* A folder cannot be probed, so this never attaches; the error tells how far the kernel got. */
static int refusal_for(int program, int32_t pid)
{
    const uint64_t offset = 0;
    AUTO_CLOSE int link = multi_link_create(&(struct multi_link_request){
        .program = program, .path = "/", .offsets = &offset, .count = 1, .pid = pid});

    return link < 0 ? errno : 0;
}

bool multi_links_work(void)
{
    const struct bpf_insn return_zero[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K},
        {.code = BPF_JMP | BPF_EXIT},
    };
    LIBBPF_OPTS(bpf_prog_load_opts, options,
                .expected_attach_type = (enum bpf_attach_type)MULTI_LINK_ATTACH_TYPE);
    AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero,
                                           ARRAY_LENGTH(return_zero), &options);

    /* The fix of the pid filter also began to refuse negative pids, before looking at the path. */
    return program >= 0 && refusal_for(program, getpid()) == EBADF &&
           refusal_for(program, -1) == EINVAL;
}

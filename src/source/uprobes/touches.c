#include "source/uprobes/touches.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proc/procfs.h"

/* The threads that this one starts inherit the event. Its child processes do not. */
static int open_event(struct bpf_program *program, uint32_t tid)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof(attributes),
                                         .config = PERF_COUNT_SW_PAGE_FAULTS,
                                         .sample_period = WIRE_FAULTS_PER_TOUCH,
                                         .sample_type = PERF_SAMPLE_ADDR,
                                         .disabled = true,
                                         .inherit = true,
                                         .inherit_thread = true,
                                         .exclude_kernel = true};
    int event = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

    if (event >= 0 && (ioctl(event, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) != 0 ||
                       ioctl(event, PERF_EVENT_IOC_ENABLE, 0) != 0))
        cleanup_descriptor(&event);
    return event;
}

const char *touches_sample(struct bpf_program *program, uint32_t pid, link_list *links)
{
    number_list tids = proc_list_numbers(pid, "task");
    const char *gap = NULL;

    for (size_t i = 0; i < tids.count && i < TOUCHES_MAX_THREADS && !gap; i++) {
        int event = open_event(program, tids.items[i]);

        if (event >= 0)
            vector_push(links, (struct link){.descriptor = event});
        else if (errno != ESRCH)
            gap = "the kernel refused a perf event, so not all page faults were sampled";
    }
    if (!gap && tids.count > TOUCHES_MAX_THREADS)
        gap = "page faults were sampled only up to the limit of 1,024 threads";
    vector_free(&tids);
    return gap;
}

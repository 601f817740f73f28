#include "source/uprobes/machine.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <unistd.h>

#include "base/units.h"
#include "proc/procfs.h"
#include "source/uprobes/multi_link.h"

bool machine_check_procfs(struct error *error)
{
    char self[16] = "";
    uint64_t pid;

    if (readlink("/proc/self", self, sizeof(self) - 1) < 0 || !parse_count(self, INT32_MAX, &pid) ||
        pid != (uint64_t)getpid())
        return error_set(error, "/proc is missing or shows another pid namespace; mount this one's "
                                "with `mount -t proc proc /proc`");
    return true;
}

static bool check_privilege(struct error *error)
{
    const uint64_t admin = UINT64_C(1) << CAP_SYS_ADMIN;
    const uint64_t tracing = UINT64_C(1) << CAP_BPF | UINT64_C(1) << CAP_PERFMON;
    struct proc_status status = {0};

    proc_read_status((uint32_t)getpid(), &status);
    if (!(status.capabilities & admin) && (status.capabilities & tracing) != tracing)
        return error_set(error, "no permission to load BPF programs; run memtrace as root, with "
                                "sudo, or give it CAP_BPF and CAP_PERFMON");
    return true;
}

static bool check_btf(struct error *error)
{
    AUTO_FCLOSE FILE *btf = fopen("/sys/kernel/btf/vmlinux", "re");

    if (!btf || fgetc(btf) == EOF)
        return error_set(error,
                         "the kernel's BTF is not at /sys/kernel/btf/vmlinux; mount /sys, or "
                         "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y");
    return true;
}

static bool check_bpf(struct error *error)
{
    static const struct {
        enum bpf_func_id id;
        const char *name;
    } helpers[] = {
        {BPF_FUNC_ringbuf_output, "the BPF ring buffer (Linux 5.8)"},
        {BPF_FUNC_get_attach_cookie, "BPF attach cookies (Linux 5.15)"},
        {BPF_FUNC_loop, "bpf_loop (Linux 5.17)"},
    };

    if (libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_KPROBE, NULL) != 1)
        return error_set(error,
                         "the kernel refuses BPF tracing programs (%s); run as the machine's real "
                         "root, outside user namespaces, seccomp filters and kernel lockdown",
                         strerror(errno));
    for (size_t i = 0; i < ARRAY_LENGTH(helpers); i++) {
        if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, helpers[i].id, NULL) != 1)
            return error_set(error, "this kernel lacks %s; boot Linux 6.1 or later",
                             helpers[i].name);
    }
    return true;
}

static bool check_uprobes(struct error *error)
{
    if (!machine_has_multi_links() && access("/sys/bus/event_source/devices/uprobe", F_OK) != 0)
        return error_set(error, "this kernel has no uprobes; boot one built with "
                                "CONFIG_UPROBE_EVENTS=y");
    return true;
}

const struct machine_check machine_checks[] = {
    {"privilege", "may load BPF programs", false, check_privilege},
    {"BTF", "the kernel describes its types", false, check_btf},
    {"BPF", "ring buffer, attach cookies and bpf_loop work", true, check_bpf},
    {"uprobes", "available", true, check_uprobes},
};

const size_t machine_check_count = ARRAY_LENGTH(machine_checks);

bool machine_can_trace(struct error *error)
{
    if (!machine_check_procfs(error))
        return false;
    for (size_t i = 0; i < machine_check_count; i++) {
        if (!machine_checks[i].run(error))
            return false;
    }
    return true;
}

bool machine_has_multi_links(void)
{
    const char *wanted = getenv("MEMTRACE_LINKS");

    return !(wanted && strcmp(wanted, "perf") == 0) && multi_links_work();
}

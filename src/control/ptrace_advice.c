#include "control/ptrace_advice.h"

#include <linux/capability.h>

#include "proc/procfs.h"

const char *ptrace_advice(bool is_of_child, const char *otherwise)
{
    AUTO_FCLOSE FILE *setting = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    int scope = setting ? fgetc(setting) - '0' : 0;

    if (scope >= 3)
        return "Yama's ptrace_scope of 3 forbids it until the next boot";
    if (scope > is_of_child && !proc_has_own_capability(CAP_SYS_PTRACE))
        return "Yama restricts it, so run as root, or add CAP_SYS_PTRACE";
    return otherwise;
}

#include "proc/free_memory.h"

#include <sys/param.h>
#include <unistd.h>

#include "proc/cgroup.h"
#include "proc/procfs.h"

uint64_t free_memory_bytes(void)
{
    static const char label[] = "MemAvailable:";
    AUTO_FREE char *cgroups = proc_read((uint32_t)getpid(), "cgroup", NULL);
    AUTO_FCLOSE FILE *figures = fopen("/proc/meminfo", "re");
    uint64_t in_cgroup = cgroup_free_memory("/sys/fs/cgroup", cgroups ?: "");
    uint64_t available = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    char line[128];

    while (figures && fgets(line, sizeof(line), figures)) {
        if (strncmp(line, label, strlen(label)) == 0)
            available = strtoull(line + strlen(label), NULL, 10) * 1024;
    }
    return MIN(available, in_cgroup);
}

#include "proc/family.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_DESCENDANTS = 1 << 16 /* so that a tree that forks without end cannot keep this going */
};

static void add_children(number_list *found, uint32_t pid)
{
    number_list children = proc_list_children(pid);

    VECTOR_FOR_EACH(child, &children) {
        if (*child != (uint32_t)getpid())
            vector_push(found, *child);
    }
    vector_free(&children);
}

number_list proc_list_descendants(uint32_t pid)
{
    number_list found = {0};

    add_children(&found, pid);
    for (size_t i = 0; i < found.count && found.count < MAX_DESCENDANTS; i++)
        add_children(&found, found.items[i]);
    return found;
}

bool proc_is_in_own_job(uint32_t pid, uint32_t ancestor)
{
    pid_t group = getpgid((pid_t)pid);
    struct proc_status status = {.parent_pid = (uint32_t)getpid()};
    bool shares_group = false;

    for (uint32_t link; (link = status.parent_pid) != ancestor;) {
        if (!link || !proc_read_status(link, &status))
            return false;
        shares_group |= getpgid((pid_t)link) == group;
    }
    return shares_group;
}

bool proc_borrows_memory(uint32_t pid)
{
    struct proc_status status;

    return proc_read_status(pid, &status) &&
           syscall(SYS_kcmp, pid, status.parent_pid, KCMP_VM, 0, 0) == 0;
}

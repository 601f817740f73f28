#include "source/gate/claims.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    PATIENCE_MS = 3000,
    PID_BITS = 22,
};

bool claims_begin_turn(int memory)
{
    uint64_t end_ns = clock_now_ns() + PATIENCE_MS * MILLISECOND_NS;

    while (flock(memory, LOCK_EX | LOCK_NB) != 0) {
        if (clock_now_ns() > end_ns)
            return false;
        clock_sleep_ns(MILLISECOND_NS);
    }
    return true;
}

void claims_end_turn(int memory)
{
    flock(memory, LOCK_UN);
}

/*
 * A claim is a shared lock on one byte of the gate's file. Forked children have the same file, so
 * the byte is chosen by what names the process in every pid namespace.
 */
static struct flock lock_for(uint32_t tid, short type)
{
    AUTO_FREE char *link = string_format("/proc/%u/ns/pid", tid);
    struct proc_status status = {0};
    struct stat namespace = {0};

    proc_read_status(tid, &status);
    stat(link, &namespace);
    return (struct flock){.l_type = type,
                          .l_start =
                              (off_t)(uint32_t) namespace.st_ino << PID_BITS | status.inner_pid,
                          .l_len = 1};
}

static int open_gate(uint32_t tid, const struct proc_mapping *gate)
{
    AUTO_FREE char *link = proc_link_to_mapping(tid, gate);

    return file_open_own(link);
}

int claims_add(uint32_t tid, const struct proc_mapping *gate)
{
    struct flock lock = lock_for(tid, F_RDLCK);
    int file = open_gate(tid, gate);

    if (fcntl(file, F_OFD_SETLK, &lock) == 0)
        return file;
    cleanup_descriptor(&file);
    return -1;
}

bool claims_exist(uint32_t tid, const struct proc_mapping *gate, int own)
{
    struct flock lock = lock_for(tid, F_WRLCK);
    AUTO_CLOSE int opened = own < 0 ? open_gate(tid, gate) : -1;

    return fcntl(own < 0 ? opened : own, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

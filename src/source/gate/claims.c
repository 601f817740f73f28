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
 * A claim is a shared lock on one byte. Forked children have the same gate's file, so there the
 * byte is chosen by what names the process in every pid namespace. A process can have several
 * gates.
 */
static struct claim open_places(uint32_t tid, const struct proc_mapping *gate,
                                struct flock locks[2], short type)
{
    AUTO_FREE char *namespace_link = string_format("/proc/%u/ns/pid", tid);
    AUTO_FREE char *gate_link = proc_link_to_mapping(tid, gate);
    struct proc_status status = {0};
    struct stat namespace = {0};

    proc_read_status(tid, &status);
    stat(namespace_link, &namespace);
    locks[0] =
        (struct flock){.l_type = type,
                       .l_start = (off_t)(uint32_t) namespace.st_ino << PID_BITS | status.inner_pid,
                       .l_len = 1};
    locks[1] = (struct flock){.l_type = type, .l_start = (off_t)gate->start, .l_len = 1};

    /* Once the leader has exited, its files are root's. */
    int memory = proc_open(status.tgid, "mem", O_RDONLY);
    return (struct claim){
        {file_open_own(gate_link), memory >= 0 ? memory : proc_open(tid, "mem", O_RDONLY)}};
}

bool claims_add(struct claim *claim, uint32_t tid, const struct proc_mapping *gate)
{
    struct flock locks[2];
    bool is_held = false;

    *claim = open_places(tid, gate, locks, F_RDLCK);
    for (size_t i = 0; i < ARRAY_LENGTH(locks); i++)
        is_held |= fcntl(claim->descriptors[i], F_OFD_SETLK, &locks[i]) == 0;
    return is_held;
}

void claims_drop(struct claim *claim)
{
    for (size_t i = 0; i < ARRAY_LENGTH(claim->descriptors); i++)
        cleanup_descriptor(&claim->descriptors[i]);
    *claim = CLAIM_NONE;
}

bool claims_exist(uint32_t tid, const struct proc_mapping *gate, const struct claim *own)
{
    struct flock locks[2];
    struct claim opened = open_places(tid, gate, locks, F_WRLCK);
    bool exists = false;

    for (size_t i = 0; i < ARRAY_LENGTH(locks); i++) {
        int file = own && own->descriptors[i] >= 0 ? own->descriptors[i] : opened.descriptors[i];

        exists |= fcntl(file, F_OFD_GETLK, &locks[i]) == 0 && locks[i].l_type != F_UNLCK;
    }
    claims_drop(&opened);
    return exists;
}

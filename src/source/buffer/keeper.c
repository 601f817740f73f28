#include "source/buffer/keeper.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    STACK_BYTES = 128 << 10
};

struct keeper {
    struct buffer *buffer;
    uint64_t bytes;
    int bell;
    uint32_t tid;
    _Atomic bool is_over;
    pthread_t thread;
    sem_t has_started;
    /* The kernel's list lies here, since a process must not see or change memtrace's addresses. */
    struct robust_list_head head;
    struct robust_list entry;
};

/* The timeout is for a process that has overwritten the bell just as the thread was told to end. */
static void *keep(void *argument)
{
    struct keeper *keeper = argument;
    struct buffer *buffer = keeper->buffer;

    keeper->entry.next = &keeper->head.list;
    keeper->head = (struct robust_list_head){
        {&keeper->entry}, (long)((uintptr_t)&buffer->keeper - (uintptr_t)&keeper->entry), NULL};
    if (syscall(SYS_set_robust_list, &keeper->head, sizeof(keeper->head)) == 0)
        keeper->tid = (uint32_t)gettid();
    sem_post(&keeper->has_started);
    for (uint32_t heard = 0; !keeper->is_over;) {
        syscall(SYS_futex, &buffer->bell, FUTEX_WAIT, heard, &(struct timespec){1, 0});

        uint32_t rung = __atomic_load_n(&buffer->bell, __ATOMIC_ACQUIRE);
        if (rung != heard)
            eventfd_write(keeper->bell, 1);
        heard = rung;
    }
    return NULL;
}

struct keeper *keeper_start(int file, uint64_t bytes, int bell, struct error *error)
{
    struct keeper *keeper = memory_zeroed(1, sizeof(*keeper));
    void *buffer = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    int cause = errno;
    pthread_attr_t attributes;

    *keeper = (struct keeper){buffer, bytes, .bell = bell};
    if (buffer != MAP_FAILED) {
        madvise(buffer, bytes, MADV_DONTFORK);
        sem_init(&keeper->has_started, false, 0);
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, STACK_BYTES);
        cause = pthread_create(&keeper->thread, &attributes, keep, keeper);
        pthread_attr_destroy(&attributes);
    }
    if (buffer == MAP_FAILED || cause) {
        error_set_cause(error, cause, "memtrace cannot map its buffer (%s)", strerror(cause));
        if (buffer != MAP_FAILED)
            munmap(buffer, bytes);
        free(keeper);
        return NULL;
    }
    while (sem_wait(&keeper->has_started) != 0)
        continue;
    if (keeper->tid)
        return keeper;
    error_set(error, "the kernel has no robust futexes, which tell the gate of memtrace's death");
    keeper_stop(keeper);
    return NULL;
}

struct buffer *keeper_buffer(const struct keeper *keeper)
{
    return keeper->buffer;
}

uint32_t keeper_wipe(struct keeper *keeper)
{
    madvise(keeper->buffer, keeper->bytes, MADV_REMOVE);
    return keeper->buffer->keeper = keeper->tid;
}

void keeper_stop(struct keeper *keeper)
{
    if (!keeper)
        return;
    keeper->is_over = true;
    __atomic_add_fetch(&keeper->buffer->bell, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &keeper->buffer->bell, FUTEX_WAKE, 1, NULL);
    pthread_join(keeper->thread, NULL);
    madvise(keeper->buffer, keeper->bytes, MADV_REMOVE);
    munmap(keeper->buffer, keeper->bytes);
    free(keeper);
}

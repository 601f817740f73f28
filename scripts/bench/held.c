/*
 * Starts 64 threads that allocate. For each line of input, it answers with the longest time in ms
 * for which one of them has been kept from running since the line before. That is time in which it
 * did not run, wait for a processor or sleep of its own will.
 *
 * The argument is the microseconds that each sleeps between its rounds.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    THREADS = 64
};

static long rest_us;
static _Atomic long longest_ns;

static long clock_ns(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static long queued_ns(int statistics)
{
    char text[100] = "";

    if (pread(statistics, text, sizeof(text) - 1, 0) <= 0)
        abort();
    return strtol(strchr(text, ' '), NULL, 10);
}

static long blocked_ns(int statistics)
{
    for (;;) {
        long queued = queued_ns(statistics);
        long blocked = clock_ns(CLOCK_MONOTONIC) - clock_ns(CLOCK_THREAD_CPUTIME_ID) - queued;

        if (queued == queued_ns(statistics))
            return blocked;
    }
}

static void *work(void *unused)
{
    int statistics = open("/proc/thread-self/schedstat", O_RDONLY);

    for (long before = blocked_ns(statistics), now;; before = now) {
        for (int i = 0; i < 500; i++) {
            void *volatile block = malloc(64);

            free(block);
        }
        if (rest_us)
            usleep((useconds_t)rest_us);
        now = blocked_ns(statistics);

        long held = now - before - 1000 * rest_us;
        for (long known = longest_ns; held > known; known = longest_ns)
            __sync_bool_compare_and_swap((long *)&longest_ns, known, held);
    }
    return unused;
}

int main(int argc, char **argv)
{
    char line[16];
    pthread_t thread;

    rest_us = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&thread, NULL, work, NULL) != 0)
            abort();
    }
    while (fgets(line, sizeof(line), stdin)) {
        /* So that each thread has had a turn in which to notice. */
        usleep(400000);
        printf("= %f\n", (double)__sync_lock_test_and_set((long *)&longest_ns, 0) / 1e6);
        fflush(stdout);
    }
    _exit(0);
}

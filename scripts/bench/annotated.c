/*
 * The benchmark's target for memtrace.h. It answers each command with the nanoseconds of one step:
 *
 *   plain STEPS   cut a block from an arena
 *   single STEPS  the same, with a memtrace_alloc
 *   batch STEPS   the same, with a memtrace_alloc_many for each 500
 */
#include <memtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    BATCH = 500
};

static char arena[BATCH][16];
static struct memtrace_block blocks[BATCH];

#define FILL(name, after_each, after_all)                                                          \
    __attribute__((noinline)) static void name(void)                                               \
    {                                                                                              \
        for (size_t i = 0; i < BATCH; i++) {                                                       \
            blocks[i] = (struct memtrace_block){arena[i], sizeof(arena[i])};                       \
            __asm__ volatile("" : : : "memory");                                                   \
            (after_each);                                                                          \
        }                                                                                          \
        (after_all);                                                                               \
        memtrace_free_all("arena");                                                                \
    }

FILL(plain, (void)0, (void)0)
FILL(single, memtrace_alloc("arena", arena[i], sizeof(arena[i]), MEMTRACE_POOLED), (void)0)
FILL(batch, (void)0, memtrace_alloc_many("arena", blocks, BATCH, MEMTRACE_POOLED))

int main(void)
{
    char line[100];

    while (fgets(line, sizeof(line), stdin) && strchr(line, ' ')) {
        void (*fill)(void) = line[0] == 'p' ? plain : line[0] == 's' ? single : batch;
        long steps = strtol(strchr(line, ' '), NULL, 10);
        struct timespec start;
        struct timespec end;

        clock_gettime(CLOCK_MONOTONIC, &start);
        for (long done = 0; done < steps; done += BATCH)
            fill();
        clock_gettime(CLOCK_MONOTONIC, &end);
        printf("= %f\n",
               ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
                   (double)steps);
        fflush(stdout);
    }
    return 0;
}

/*
 * The benchmark's target. It reads commands, and answers each with the nanoseconds that one
 * operation took in each thread:
 *
 *   loop THREADS PAIRS   malloc and free, 20 frames deep
 *   work PAIRS           malloc and free, with about a microsecond of computing between them
 *   hold BLOCKS          allocate blocks and keep them
 *   churn PAIRS          replace blocks of a fixed set, at ever new addresses
 *   stacks COUNT         allocate and keep one block from each of as many stacks
 *   fork CHILDREN        fork children that sleep until all are there, and wait for their exits
 *   dense BLOCKS         keep blocks of 4 KiB that are full of pointers to each other
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_THREADS = 64,
    CHURN_SLOTS = 50000,
    STACK_DIGITS = 12,
    DENSE_WORDS = 512,
};

static long operations;
static void *volatile held;

__attribute__((noinline)) static void level_0(void)
{
    for (long i = 0; i < operations; i++) {
        void *volatile block = malloc(64);

        free(block);
    }
}

/* Distinct functions, so that each frame needs a rule of its own. */
#define LEVEL(name, inner)                                                                         \
    __attribute__((noinline)) static void level_##name(void)                                       \
    {                                                                                              \
        level_##inner();                                                                           \
        __asm__ volatile("# " #name);                                                              \
    }

/* clang-format off */
LEVEL(1, 0) LEVEL(2, 1) LEVEL(3, 2) LEVEL(4, 3) LEVEL(5, 4) LEVEL(6, 5) LEVEL(7, 6) LEVEL(8, 7)
LEVEL(9, 8) LEVEL(10, 9) LEVEL(11, 10) LEVEL(12, 11) LEVEL(13, 12) LEVEL(14, 13) LEVEL(15, 14)
LEVEL(16, 15)

/* With libc's two frames below it, the stack is 20 deep. */
static void *run_thread(void *unused)
/* clang-format on */
{
    level_16();
    return unused;
}

static void loop(long thread_count)
{
    pthread_t threads[MAX_THREADS];

    if (thread_count > MAX_THREADS)
        abort();
    for (long i = 0; i < thread_count; i++) {
        if (pthread_create(&threads[i], NULL, run_thread, NULL) != 0)
            abort();
    }
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
}

static void work(void)
{
    for (long i = 0; i < operations; i++) {
        void *volatile block = malloc(64);

        for (unsigned long step = 0, state = 1; step < 750; step++) {
            state = state * 6364136223846793005UL + step;
            __asm__ volatile("" : "+r"(state));
        }
        free(block);
    }
}

static void hold(void)
{
    for (long i = 0; i < operations; i++) {
        void **block = malloc(24);

        if (!block)
            abort();
        *block = held;
        held = block;
    }
}

static void churn(void)
{
    static void *volatile slots[CHURN_SLOTS];
    static unsigned long state = 1;

    for (long i = 0; i < operations; i++) {
        state = state * 6364136223846793005UL + 1442695040888963407UL;
        free(slots[(state >> 33) % CHURN_SLOTS]);
        slots[(state >> 33) % CHURN_SLOTS] = malloc(1100 + (state >> 20) % 4000);
    }
}

/* The children sleep in a read from a pipe, which ends when the parent closes it. */
static void fork_children(void)
{
    int ends[2];
    char byte;

    if (pipe(ends) != 0)
        abort();
    for (long i = 0; i < operations; i++) {
        pid_t child = fork();

        if (child < 0)
            abort();
        if (child == 0) {
            close(ends[1]);
            _exit(read(ends[0], &byte, 1) != 0);
        }
    }
    sleep(1);
    close(ends[0]);
    close(ends[1]);
    while (wait(NULL) > 0)
        continue;
}

static void hold_dense(void)
{
    size_t count = (size_t)operations;
    void ***blocks = calloc(count, sizeof(*blocks));
    unsigned long state = 1;

    if (!blocks)
        abort();
    held = blocks;
    for (size_t i = 0; i < count; i++) {
        blocks[i] = malloc(DENSE_WORDS * sizeof(void *));
        if (!blocks[i])
            abort();
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t word = 0; word < DENSE_WORDS; word++) {
            state = state * 6364136223846793005UL + 1442695040888963407UL;
            blocks[i][word] = blocks[(state >> 33) % count];
        }
    }
}

static void descend(long number, int digits);

#define DIGIT(digit)                                                                               \
    __attribute__((noinline)) static void digit_##digit(long number, int digits)                   \
    {                                                                                              \
        descend(number, digits);                                                                   \
        __asm__ volatile("# " #digit);                                                             \
    }

/* clang-format off */
DIGIT(0) DIGIT(1) DIGIT(2) DIGIT(3) DIGIT(4) DIGIT(5) DIGIT(6) DIGIT(7)

/* Spells the number in calls, from its last octal digit on, so that stacks part early. */
__attribute__((noinline)) static void descend(long number, int digits)
/* clang-format on */
{
    static void (*const next[])(long, int) = {digit_0, digit_1, digit_2, digit_3,
                                              digit_4, digit_5, digit_6, digit_7};

    if (digits)
        next[number % 8](number / 8, digits - 1);
    else
        held = malloc(64);
    __asm__ volatile("");
}

static double now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void)
{
    char line[100];

    while (fgets(line, sizeof(line), stdin) && strchr(line, ' ')) {
        double start = now_ns();

        operations = strtol(strrchr(line, ' '), NULL, 10);
        if (strncmp(line, "loop", 4) == 0)
            loop(strtol(line + 4, NULL, 10));
        else if (strncmp(line, "work", 4) == 0)
            work();
        else if (strncmp(line, "hold", 4) == 0)
            hold();
        else if (strncmp(line, "churn", 5) == 0)
            churn();
        else if (strncmp(line, "fork", 4) == 0)
            fork_children();
        else if (strncmp(line, "dense", 5) == 0)
            hold_dense();
        else
            for (long i = 0; i < operations; i++)
                descend(i, STACK_DIGITS);
        printf("= %f\n", (now_ns() - start) / (double)operations);
        fflush(stdout);
    }
    return 0;
}

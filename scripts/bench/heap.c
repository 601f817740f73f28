/*
 * Fills a heap of so many MiB with blocks of about the given size, and frees every third one. It
 * also has a large block and a mapping that it never touches.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    UNTOUCHED_BYTES = 1 << 30
};

void *volatile kept[3];

int main(int argc, char **argv)
{
    size_t size = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    size_t left = argc > 2 ? strtoul(argv[1], NULL, 10) << 20 : 0;
    void **newest = NULL;

    for (size_t i = 0; left > 2 * size + 64; i++) {
        size_t bytes = size / 2 + i * 7919 % size + sizeof(void *);
        void **block = memset(malloc(bytes), 1, bytes);

        *block = newest;
        newest = block;
        left -= (bytes + 23) & ~(size_t)15;
    }
    for (void **block = newest; block && *block && *(void **)*block;) {
        void **gone = *block;

        *block = *gone;
        free(gone);
        block = *(void **)*block;
    }
    kept[0] = newest;
    kept[1] = malloc(UNTOUCHED_BYTES);
    kept[2] =
        mmap(NULL, UNTOUCHED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    puts("ready");
    fflush(stdout);
    pause();
    return 0;
}

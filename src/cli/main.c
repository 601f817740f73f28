#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "cli/cli.h"

/* A closed standard descriptor would be the next one opened, and receive our messages. */
static void reserve_standard_descriptors(void)
{
    int descriptor;

    while ((descriptor = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && descriptor <= STDERR_FILENO)
        continue;
    cleanup_descriptor(&descriptor);
}

int main(int argc, char **argv)
{
    /* A fixed threshold lets a table that has grown give its old memory back. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    reserve_standard_descriptors();
    if (argc > 1 && strcmp(argv[1], "doctor") == 0)
        return doctor_command(argc - 1, argv + 1);
    return trace_command(argc, argv);
}

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "base/own_program.h"
#include "capture/libc_trial.h"
#include "cli/cli.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"top", top_command},
    {"report", report_command},
    {"diff", diff_command},
    {"inspect", inspect_command},
    {"doctor", doctor_command},
    {"daemon", daemon_command},
    {LIBC_TRIAL_COMMAND, try_libc_command},
};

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
    own_program_begin();
    reserve_standard_descriptors();
    for (size_t i = 0; argc > 1 && i < ARRAY_LENGTH(commands); i++) {
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    }
    return trace_command(argc, argv);
}

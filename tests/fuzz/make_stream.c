/* Turns the dump on stdin into a seed for fuzz_stream, which has every kind of event and change. */
#include <unistd.h>

#include "dump/dump.h"
#include "dump/stream.h"

enum {
    KEPT_SITES = 4 /* a small seed runs faster, and a mutation more often hits what matters */
};

static void keep_first_sites(struct profile *profile, size_t count)
{
    VECTOR_FOR_EACH(process, &profile->processes) {
        if (process->sites.count > count)
            process->sites.count = count;
    }
}

static void write_connection(struct profile *profile, size_t sites)
{
    struct stream_writer *writer = stream_writer_create();
    struct profile *empty = profile_create();

    keep_first_sites(profile, sites);
    stream_write_update(writer, stdout, profile);
    keep_first_sites(profile, sites - 1);
    stream_write_update(writer, stdout, profile);
    stream_write_update(writer, stdout, empty);
    stream_write_end(stdout);
    profile_destroy(empty);
    stream_writer_destroy(writer);
}

int main(void)
{
    struct error error;
    struct profile *profile = dump_read(STDIN_FILENO, NULL, &error);

    if (!profile) {
        fprintf(stderr, "make_stream: %s\n", error.message);
        return 1;
    }
    write_connection(profile, KEPT_SITES);
    write_connection(profile, 1);
    profile_destroy(profile);
    return 0;
}

#include "run/command_output.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

enum {
    MAX_REPLAYED_BYTES = 64 << 10
};

bool command_output_open(struct command_output *output, const struct user *owner, say_function *say,
                         struct error *error)
{
    char *path = string_format("%s/memtrace-output-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    int file = mkostemp(path, O_APPEND | O_CLOEXEC);

    if (file < 0) {
        error_set(error, "cannot keep the command's output in %s: %s; set TMPDIR, or use -i", path,
                  strerror(errno));
        free(path);
        return false;
    }
    if (owner && fchown(file, owner->uid, owner->gid) != 0)
        errno = 0;
    *output = (struct command_output){.path = path,
                                      .file = file,
                                      .no_input = open("/dev/null", O_RDONLY | O_CLOEXEC),
                                      .say = say};
    return true;
}

void command_output_streams(const struct command_output *output, int streams[3])
{
    for (int i = STDIN_FILENO; i <= STDERR_FILENO; i++)
        streams[i] = !output->path || !isatty(i) ? -1 : i ? output->file : output->no_input;
}

void command_output_replay(struct command_output *output)
{
    off_t size = output->path && !output->is_kept ? lseek(output->file, 0, SEEK_END) : 0;

    if (size <= output->replayed)
        return;
    if (size - output->replayed > MAX_REPLAYED_BYTES) {
        output->say("the command's output (%s) is in %s", format_size((uint64_t)size).text,
                    output->path);
        output->is_kept = true;
        return;
    }

    AUTO_FREE char *text = memory_resize(NULL, MAX_REPLAYED_BYTES, 1);
    ssize_t length = pread(output->file, text, MAX_REPLAYED_BYTES, output->replayed);
    if (length > 0 && fwrite(text, 1, (size_t)length, stdout) && fflush(stdout) == 0)
        output->replayed += length;
    else
        output->is_kept = true;
}

void command_output_close(struct command_output *output, bool in_use)
{
    if (!output->path)
        return;
    command_output_replay(output);
    if (in_use && !output->is_kept)
        output->say("further output of the command goes to %s", output->path);
    else if (!output->is_kept)
        unlink(output->path);
    cleanup_descriptor(&output->file);
    cleanup_descriptor(&output->no_input);
    free(output->path);
}

#include "run/dump_files.h"

#include "base/text.h"
#include "dump/dump.h"

bool dump_files_open(struct dump_files *files, const char *path, const char *comm, uint32_t pid,
                     const struct user *owner, struct error *error)
{
    AUTO_FREE char *stem = dump_name_stem(comm, pid);

    files->default_name = string_format("%s.json", stem);
    files->owner = owner;
    files->output = output_open(path ? path : files->default_name, owner, error);
    return files->output != NULL;
}

void dump_files_close(struct dump_files *files)
{
    output_destroy(files->output);
    free(files->default_name);
}

static void write_dump(FILE *out, const void *profile)
{
    dump_write(out, profile);
}

static bool write_to(const struct dump_files *files, const char *path,
                     const struct profile *profile, struct error *error)
{
    struct output *output = output_open(path, files->owner, error);
    bool written = output && output_write(output, write_dump, profile, error);

    output_destroy(output);
    return written;
}

bool dump_files_write(struct dump_files *files, const struct profile *profile, struct error *error)
{
    struct error second;

    if (output_write(files->output, write_dump, profile, error))
        return true;

    AUTO_FREE char *spare = string_format("%s/%s", getenv("TMPDIR") ?: "/tmp", files->default_name);
    if (write_to(files, spare, profile, &second)) {
        second = *error;
        error_set(error, "%s. The dump is in %s instead", second.message, spare);
    }
    return false;
}

static char *numbered_name(const char *path, unsigned number)
{
    static const char *const endings[] = {".json.gz", ".json", ".gz", ""};
    size_t i = 0;

    while (!text_ends_with(path, endings[i]))
        i++;
    return string_format("%.*s.%u%s", (int)(strlen(path) - strlen(endings[i])), path, number,
                         endings[i]);
}

/* A stream carries one document, the last, so these then go to files with the default name. */
char *dump_files_write_numbered(struct dump_files *files, const struct profile *profile,
                                struct error *error)
{
    const char *base =
        output_is_stream(files->output) ? files->default_name : output_path(files->output);
    AUTO_FREE char *path = numbered_name(base, ++files->numbered);

    return write_to(files, path, profile, error) ? string_copy(path) : NULL;
}

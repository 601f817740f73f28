#include "daemon/dump_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "base/safe_path.h"
#include "dump/dump.h"

/* Only files with such a name are ever removed. */
#define NAME_PATTERN "memtrace.*.[0-9]*.20[0-9][0-9][01][0-9][0-3][0-9]T*Z.json"

struct kept_dump {
    char *name;
    struct timespec time;
    uint64_t size;
};

static bool write_file(const struct dump_folder *folder, const char *name, output_writer *writer,
                       const void *context, struct error *error)
{
    AUTO_FREE char *path = string_format("%s/%s", folder->path, name);
    struct output *output = output_open(path, NULL, error);
    bool written = output && (!writer || output_write(output, writer, context, error));

    output_destroy(output);
    return written;
}

bool dump_folder_open(struct dump_folder *folder, const char *path, uint64_t limit,
                      struct error *error)
{
    AUTO_FREE char *outer_path = string_copy(path);
    AUTO_FREE char *name = string_copy(path);
    AUTO_CLOSE int outer = safe_path_open_folder(AT_FDCWD, dirname(outer_path), NULL);

    if (outer >= 0)
        mkdirat(outer, basename(name), S_IRWXU);
    *folder = (struct dump_folder){path, limit, safe_path_open_folder(AT_FDCWD, path, NULL)};
    if (folder->descriptor < 0)
        return error_set(error, "cannot keep dumps in %s: %s", path, safe_path_fault(errno));
    return write_file(folder, "memtrace.json", NULL, NULL, error);
}

void dump_folder_close(struct dump_folder *folder)
{
    if (folder->path)
        cleanup_descriptor(&folder->descriptor);
}

static int compare_ages(const void *left, const void *right)
{
    const struct timespec *a = &((const struct kept_dump *)left)->time;
    const struct timespec *b = &((const struct kept_dump *)right)->time;

    return ORDER(a->tv_sec, b->tv_sec) ?: ORDER(a->tv_nsec, b->tv_nsec);
}

static void prune(const struct dump_folder *folder, const char *newest)
{
    DIR *entries = fdopendir(openat(folder->descriptor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    VECTOR(struct kept_dump) dumps = {0};
    uint64_t total = 0;
    struct stat status;

    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (fnmatch(NAME_PATTERN, entry->d_name, 0) == 0 &&
            fstatat(folder->descriptor, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode))
            total +=
                vector_push(&dumps, (struct kept_dump){string_copy(entry->d_name), status.st_mtim,
                                                       (uint64_t)status.st_size})
                    .size;
    }
    if (entries)
        closedir(entries);
    vector_sort(&dumps, compare_ages);
    VECTOR_FOR_EACH(dump, &dumps) {
        if (total > folder->limit && strcmp(dump->name, newest) != 0 &&
            unlinkat(folder->descriptor, dump->name, 0) == 0)
            total -= dump->size;
        free(dump->name);
    }
    vector_free(&dumps);
}

static void write_dump(FILE *out, const void *profile)
{
    dump_write(out, profile);
}

char *dump_folder_write(struct dump_folder *folder, const struct profile *profile,
                        struct error *error)
{
    const struct process_facts *facts = &vector_last(&profile->processes)->facts;
    AUTO_FREE char *stem = dump_name_stem(facts->comm, facts->pid);
    time_t now = time(NULL);
    struct tm parts;
    char moment[32];

    strftime(moment, sizeof(moment), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));

    AUTO_FREE char *name = string_format("%s.%s.json", stem, moment);

    if (!write_file(folder, name, write_dump, profile, error))
        return NULL;
    prune(folder, name);
    return string_format("%s/%s", folder->path, name);
}

static void write_line(FILE *out, const void *text)
{
    fprintf(out, "%s\n", (const char *)text);
}

/* One that another user could have written or read is no secret, and is replaced. */
char *dump_folder_token_path(struct dump_folder *folder, const char *fresh_token,
                             struct error *error)
{
    static const char name[] = "token";
    struct stat status;

    if (fstatat(folder->descriptor, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        (status.st_mode & (S_IRWXO | S_IWGRP))) {
        unlinkat(folder->descriptor, name, 0);
        if (!write_file(folder, name, write_line, fresh_token, error))
            return NULL;
    }
    return string_format("%s/%s", folder->path, name);
}

#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>
#include <zlib.h>

#include "base/safe_path.h"
#include "base/text.h"

enum {
    BUFFER_SIZE = 1 << 16,
    MAX_LINKS = 16,
};

struct output {
    char *path; /* as given */
    char *name; /* within `folder`, after any links */
    int folder; /* -1 for one of memtrace's own descriptors */
    int stream; /* -1 for a file, and for a FIFO that has no reader yet */
    bool is_stream;
    bool is_proc_link; /* `name` stands for an open pipe or device */
    const struct user *owner;
    bool is_compressed;
};

static bool fail(const struct output *output, int cause, struct error *error)
{
    const char *fix = "choose another place";

    if (cause == ENOSPC || cause == EDQUOT)
        fix = "free some space, or choose another place";
    else if (cause == ENOENT)
        fix = "create its folder, or choose another place";
    else if (cause == EISDIR)
        fix = "give a file name";
    return error_set(error, "cannot write %s: %s; %s", output->path, strerror(cause), fix);
}

/* A file that has no name yet leaves nothing behind if memtrace is killed. */
struct draft {
    int descriptor;
    bool named;
    char name[40];
};

static bool draft_create(const struct output *output, struct draft *draft)
{
    unsigned long salt = 0;

    if (getrandom(&salt, sizeof(salt), GRND_NONBLOCK) < 0)
        salt = (unsigned long)getpid();
    snprintf(draft->name, sizeof(draft->name), ".memtrace-%016lx", salt);
    draft->descriptor = openat(output->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    draft->named = draft->descriptor < 0;
    if (draft->named)
        draft->descriptor =
            openat(output->folder, draft->name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    return draft->descriptor >= 0;
}

static void draft_discard(const struct output *output, struct draft *draft)
{
    if (draft->named)
        unlinkat(output->folder, draft->name, 0);
    close(draft->descriptor);
}

static bool draft_publish(const struct output *output, struct draft *draft)
{
    AUTO_FREE char *handle = string_format("/proc/thread-self/fd/%d", draft->descriptor);
    struct stat replaced;

    if (fsync(draft->descriptor) != 0 && errno != EINVAL)
        return false;
    if (!draft->named &&
        linkat(AT_FDCWD, handle, output->folder, draft->name, AT_SYMLINK_FOLLOW) != 0)
        return false;
    draft->named = true;
    if (fstatat(output->folder, output->name, &replaced, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(replaced.st_mode))
        fchmod(draft->descriptor, replaced.st_mode & 0666);
    /* Some file systems have no owners; the result still matters more. */
    if (output->owner && fchown(draft->descriptor, output->owner->uid, output->owner->gid) != 0)
        errno = 0;
    if (renameat(output->folder, draft->name, output->folder, output->name) != 0)
        return false;
    draft->named = false;
    return true;
}

/* Finds the folder and name behind `path`. Only links of our own, or of root, are followed. */
static bool locate_file(struct output *output, struct error *error)
{
    char path[PATH_MAX];

    if (snprintf(path, sizeof(path), "%s", output->path) >= (int)sizeof(path))
        return fail(output, ENAMETOOLONG, error);
    for (int links = 0; links < MAX_LINKS; links++) {
        AUTO_CLOSE int base = output->folder;
        struct statfs system;
        struct stat status;

        free(output->name);
        output->name = string_copy(path_basename(path));
        output->folder =
            safe_path_open_folder(base < 0 ? AT_FDCWD : base, dirname(path), output->owner);
        if (output->folder < 0 && errno == EPERM)
            return error_set(error, "cannot write %s: %s", output->path, safe_path_fault(errno));
        if (output->folder < 0 || !*output->name)
            return fail(output, output->folder < 0 ? errno : EISDIR, error);
        if (fstatat(output->folder, output->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            return errno == ENOENT || fail(output, errno, error);
        if (!S_ISLNK(status.st_mode))
            return true;
        if (status.st_uid != 0 && status.st_uid != geteuid())
            return error_set(error,
                             "cannot write %s: it is another user's symbolic link; give the "
                             "real path",
                             output->path);
        output->is_proc_link = output->is_stream && fstatfs(output->folder, &system) == 0 &&
                               system.f_type == PROC_SUPER_MAGIC;
        if (output->is_proc_link)
            return true;

        ssize_t length = readlinkat(output->folder, output->name, path, sizeof(path) - 1);
        if (length < 0)
            return fail(output, errno, error);
        path[length] = '\0';
    }
    return fail(output, ELOOP, error);
}

static bool check_file(struct output *output, struct error *error)
{
    static const char page[4096];
    struct draft draft;

    if (!draft_create(output, &draft))
        return fail(output, errno, error);
    errno = ENOSPC;
    bool has_room = write(draft.descriptor, page, sizeof(page)) == (ssize_t)sizeof(page);
    int cause = errno;
    draft_discard(output, &draft);
    return has_room || fail(output, cause, error);
}

static bool names_descriptor(const char *path)
{
    return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0 ||
           text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/proc/self/fd/");
}

/* It opens what was checked, whatever has become of the path since. */
static int open_located(const struct output *output, int flags)
{
    flags |= O_WRONLY | O_NOCTTY | O_CLOEXEC;
    if (output->folder < 0)
        return open(output->path, flags);
    return openat(output->folder, output->name, flags | (output->is_proc_link ? 0 : O_NOFOLLOW));
}

static bool open_stream(struct output *output, bool is_fifo, struct error *error)
{
    if (strcmp(output->path, "-") == 0) {
        output->stream = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    } else {
        output->stream = open_located(output, O_APPEND | O_NONBLOCK);
        if (output->stream < 0 && errno == ENXIO && is_fifo)
            return true;
        if (output->stream >= 0)
            fcntl(output->stream, F_SETFL, O_APPEND);
    }
    /* A full device refuses even an empty write. */
    if (output->stream < 0 || write(output->stream, "", 0) < 0)
        return fail(output, errno, error);
    return true;
}

static bool open_target(struct output *output, struct error *error)
{
    struct stat status = {0};
    bool exists = stat(output->path, &status) == 0;

    if (!*output->path)
        return error_set(error, "the output's name is empty; give a file name, or - for stdout");
    output->is_stream = strcmp(output->path, "-") == 0 || names_descriptor(output->path);
    if (output->is_stream)
        return open_stream(output, false, error);
    if (S_ISDIR(status.st_mode))
        return fail(output, EISDIR, error);
    if (S_ISBLK(status.st_mode))
        return error_set(error, "cannot write %s: it is a disk; give a file name", output->path);
    output->is_stream = exists && !S_ISREG(status.st_mode);
    return locate_file(output, error) &&
           (output->is_stream ? open_stream(output, S_ISFIFO(status.st_mode), error)
                              : check_file(output, error));
}

struct output *output_open(const char *path, const struct user *owner, struct error *error)
{
    struct output *output = memory_zeroed(1, sizeof(*output));

    *output = (struct output){.path = string_copy(path),
                              .folder = -1,
                              .stream = -1,
                              .owner = owner,
                              .is_compressed = text_ends_with(path, ".gz")};
    if (!open_target(output, error)) {
        output_destroy(output);
        return NULL;
    }
    return output;
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    cleanup_descriptor(&output->folder);
    cleanup_descriptor(&output->stream);
    free(output->path);
    free(output->name);
    free(output);
}

/* zlib also passes bytes through unchanged, so one path serves both kinds of output. */
struct sink {
    gzFile file;
    int failure;
};

static ssize_t sink_write(void *cookie, const char *bytes, size_t size)
{
    struct sink *sink = cookie;

    if (!sink->failure && gzfwrite(bytes, 1, size, sink->file) != size)
        sink->failure = errno ? errno : EIO;
    return (ssize_t)size;
}

/* Returns 0 or an errno value. */
static int write_descriptor(const struct output *output, int descriptor, output_writer *writer,
                            const void *context)
{
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
    struct sink sink = {gzdopen(copy, output->is_compressed ? "wb1" : "wbT"), 0};

    if (!sink.file) {
        cleanup_descriptor(&copy);
        return errno;
    }
    gzbuffer(sink.file, BUFFER_SIZE);
    FILE *out = fopencookie(&sink, "w", (cookie_io_functions_t){.write = sink_write});
    if (out) {
        writer(out, context);
        fclose(out);
    } else {
        sink.failure = ENOMEM;
    }
    if (gzclose(sink.file) != Z_OK && !sink.failure)
        sink.failure = errno ? errno : EIO;
    return sink.failure;
}

bool output_write(struct output *output, output_writer *writer, const void *context,
                  struct error *error)
{
    struct draft draft;
    int cause;

    if (output_is_stream(output)) {
        if (output->stream < 0)
            output->stream = open_located(output, 0);
        cause =
            output->stream < 0 ? errno : write_descriptor(output, output->stream, writer, context);
    } else if (!draft_create(output, &draft)) {
        cause = errno;
    } else {
        cause = write_descriptor(output, draft.descriptor, writer, context);
        if (!cause && !draft_publish(output, &draft))
            cause = errno;
        draft_discard(output, &draft);
    }
    return !cause || fail(output, cause, error);
}

bool output_is_stream(const struct output *output)
{
    return output->is_stream;
}

const char *output_path(const struct output *output)
{
    return output->path;
}

void output_compress(struct output *output)
{
    output->is_compressed = true;
}

bool output_is_terminal(const struct output *output)
{
    return output->stream >= 0 && isatty(output->stream);
}

bool output_replaces(const struct output *output, const struct stat *file)
{
    struct stat present;

    return !output->is_stream && fstatat(output->folder, output->name, &present, 0) == 0 &&
           present.st_dev == file->st_dev && present.st_ino == file->st_ino;
}

/* Feeds a file to the JSON reader, and says what is wrong with one that is no dump. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <zlib.h>

#include "dump/dump.h"
#include "dump/dump_document.h"
#include "dump/dump_rows.h"

enum {
    PIECE_BYTES = 256 << 10
};

#define MAX_DUMP_BYTES (UINT64_C(64) << 30)

enum reading {
    READ_WHOLE,
    READ_DAMAGED,
    READ_IMPOSSIBLE, /* the error is complete */
};

static enum reading describe_failed_read(gzFile file, struct error *error)
{
    int cause = errno;
    int code;

    gzerror(file, &code);
    if (code == Z_ERRNO) {
        error_set(error, "%s; give the name of a dump", strerror(cause));
        return READ_IMPOSSIBLE;
    }
    error_set(error, code == Z_BUF_ERROR ? "it is cut short" : "its compression is corrupt");
    return READ_DAMAGED;
}

static bool opens_with(const char *piece, size_t size, const char *mark)
{
    return size >= strlen(mark) && memcmp(piece, mark, strlen(mark)) == 0;
}

static enum reading feed_file(gzFile file, struct json_reader *reader, struct progress *progress,
                              struct error *error)
{
    static const char utf8_mark[] = "\xef\xbb\xbf";
    AUTO_FREE char *piece = memory_resize(NULL, PIECE_BYTES, 1);
    uint64_t total = 0;
    int code;

    for (int length; (length = gzread(file, piece, PIECE_BYTES)) > 0; total += (size_t)length) {
        size_t size = (size_t)length;
        size_t skip = !total && opens_with(piece, size, utf8_mark) ? strlen(utf8_mark) : 0;

        if (!total &&
            (opens_with(piece, size, "\xff\xfe") || opens_with(piece, size, "\xfe\xff"))) {
            error_set(error, "it is in UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`");
            return READ_IMPOSSIBLE;
        }
        if (total > MAX_DUMP_BYTES) {
            error_set(error, "it is larger than 64 GiB");
            return READ_DAMAGED;
        }
        if (!json_reader_feed(reader, piece + skip, size - skip, error))
            return READ_DAMAGED;
        /* From zlib 1.3.2 on, the next read would forget that the file is cut short. */
        gzerror(file, &code);
        if (code != Z_OK)
            break;
        progress_reach(progress, (uint64_t)gzoffset(file));
    }
    gzerror(file, &code);
    if (code != Z_OK)
        return describe_failed_read(file, error);
    return json_reader_finish(reader, error) ? READ_WHOLE : READ_DAMAGED;
}

/* What a file is says more than where it went wrong, so that is checked first. */
static bool judge(struct dump_rows *rows, const struct json_value *document, enum reading reading,
                  struct error *error)
{
    const struct json_value *format = json_member(document, "format");
    const struct json_value *version = json_member(document, "version");
    struct error cause = *error;

    if (!format || format->type != JSON_STRING || strcmp(format->text, "memtrace") != 0)
        return error_set(error, "it is not a memtrace dump: %s; give a file that memtrace wrote",
                         reading == READ_WHOLE ? "it has no \"format\": \"memtrace\""
                                               : cause.message);
    if (version && version->type == JSON_COUNT && version->count > DUMP_VERSION)
        return error_set(error,
                         "it is a dump of version %" PRIu64 ", and this memtrace reads up to "
                         "version %d; use a newer memtrace",
                         version->count, DUMP_VERSION);
    if (reading == READ_WHOLE && !rows->members.failed) {
        if (!member_count(&rows->members, document, "version"))
            members_reject(&rows->members, "version", "is missing");
        dump_rows_finish(rows, document);
    }
    if (reading == READ_WHOLE && !rows->members.failed)
        return true;
    return error_set(error, "%s; get a fresh copy of the dump",
                     reading == READ_WHOLE ? rows->members.error.message : cause.message);
}

struct profile *dump_read(int descriptor, struct progress *progress, struct error *error)
{
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
    gzFile file = gzdopen(copy, "rb");
    struct stat status = {0};

    if (!file) {
        error_set(error, "%s; raise `ulimit -n`", strerror(errno));
        cleanup_descriptor(&copy);
        return NULL;
    }

    struct dump_rows rows = {.profile = profile_create()};
    struct json_reader *reader = json_reader_create(&rows.profile->strings, dump_rows_take, &rows);

    fstat(descriptor, &status);
    progress_begin(progress, "loading the dump", (uint64_t)status.st_size);
    *error = (struct error){0};

    enum reading reading = feed_file(file, reader, progress, error);
    bool good =
        reading != READ_IMPOSSIBLE && judge(&rows, json_reader_document(reader), reading, error);

    progress_end(progress);
    gzclose(file);
    json_reader_destroy(reader);
    profile_process_free(&rows.process);
    if (good)
        return rows.profile;
    profile_destroy(rows.profile);
    return NULL;
}

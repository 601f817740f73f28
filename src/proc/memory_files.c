#include "proc/memory_files.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"

enum {
    FIRST_DESCRIPTOR = 3,
    BYTES_PER_BLOCK = 512,
};

struct known_device {
    uint64_t key; /* the device plus one */
    uint64_t is_memory;
};

/* All memfd files lie on one file system, which is mounted nowhere. */
static bool is_device_of_memfd(dev_t device)
{
    AUTO_CLOSE int own = memfd_create("memtrace", MFD_CLOEXEC);
    struct stat status;

    return own >= 0 && fstat(own, &status) == 0 && status.st_dev == device;
}

/* Asking the file system itself could wait for ever, if a program serves it. */
static bool is_in_memory(struct memory_files *files, uint32_t tid, dev_t device)
{
    struct known_device *known = word_map_find(&files->devices, device + 1);

    if (!known) {
        AUTO_FREE char *type = proc_read_file_system(tid, device);

        known = word_map_obtain(&files->devices, device + 1);
        known->is_memory = type ? strcmp(type, "tmpfs") == 0 : is_device_of_memfd(device);
    }
    return known->is_memory;
}

/* The key is 0 unless the descriptor leads to such a file. */
static struct memory_file examine(struct memory_files *files, uint32_t tid, int folder,
                                  uint32_t descriptor)
{
    struct statx status;
    char name[16];

    snprintf(name, sizeof(name), "%u", descriptor);
    if (statx(folder, name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO | STATX_BLOCKS, &status) !=
            0 ||
        !S_ISREG(status.stx_mode) || status.stx_dev_major != 0)
        return (struct memory_file){0};

    dev_t device = makedev(0, status.stx_dev_minor);
    if (!is_in_memory(files, tid, device))
        return (struct memory_file){0};
    return (struct memory_file){(word_hash(device) ^ status.stx_ino << 1) | 1, descriptor,
                                status.stx_blocks * BYTES_PER_BLOCK};
}

static void measure_known(struct memory_files *files, uint32_t tid, int folder)
{
    VECTOR(uint64_t) closed = {0};

    WORD_MAP_FOR_EACH(file, &files->files) {
        struct memory_file now = examine(files, tid, folder, file->descriptor);

        if (now.key != file->key) {
            now.bytes = 0;
            vector_push(&closed, file->key);
        }
        files->gained_bytes += (int64_t)(now.bytes - file->bytes);
        file->bytes = now.bytes;
    }
    VECTOR_FOR_EACH(key, &closed)
        word_map_remove(&files->files, word_map_find(&files->files, *key));
    vector_free(&closed);
}

static void add_if_new(struct memory_files *files, struct memory_file file)
{
    if (!file.key || word_map_find(&files->files, file.key))
        return;
    if (word_map_count(&files->files) == MEMORY_FILES_LIMIT) {
        files->reached_limit = true;
        return;
    }
    *word_map_obtain(&files->files, file.key) = file;
    files->gained_bytes += files->has_seen_all ? (int64_t)file.bytes : 0;
}

struct memory_files memory_files_list(uint32_t tid)
{
    AUTO_CLOSE int folder = proc_open(tid, "fd", O_PATH | O_DIRECTORY);
    number_list descriptors = proc_list_numbers(tid, "fd");
    struct memory_files files = {0};

    VECTOR_FOR_EACH(descriptor, &descriptors) {
        if (*descriptor >= FIRST_DESCRIPTOR)
            add_if_new(&files, examine(&files, tid, folder, *descriptor));
    }
    vector_free(&descriptors);
    return files;
}

void memory_files_update(struct memory_files *files, uint32_t tid, uint32_t room, uint32_t count)
{
    AUTO_CLOSE int folder = proc_open(tid, "fd", O_PATH | O_DIRECTORY);

    if (folder < 0)
        return;
    measure_known(files, tid, folder);
    files->next_descriptor = MAX(files->next_descriptor, FIRST_DESCRIPTOR);
    for (; count && files->next_descriptor < room; count--)
        add_if_new(files, examine(files, tid, folder, files->next_descriptor++));
    if (files->next_descriptor >= room) {
        files->next_descriptor = 0;
        files->has_seen_all = true;
    }
}

char *memory_file_name(uint32_t tid, const struct memory_file *file)
{
    AUTO_FREE char *link = string_format("/proc/%u/fd/%u", tid, file->descriptor);
    char target[PATH_MAX] = "";

    if (readlink(link, target, sizeof(target) - 1) < 0)
        return NULL;
    proc_strip_deleted_mark(target);
    return string_copy(target);
}

void memory_files_free(struct memory_files *files)
{
    word_map_free(&files->files);
    word_map_free(&files->devices);
}

#include "source/uprobes/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"

#define GROUP_PREFIX "memtrace_"
#define NAME_FORMAT GROUP_PREFIX "%016lx/probe%zu"

/* glibc has functions for these calls only from 2.36 on. */
int tracefs_open(void)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

/*
 * Returns as write does. The file is appended to, since truncating it removes every program's
 * names.
 */
static ssize_t write_command(int tracefs, const char *line)
{
    AUTO_CLOSE int events = openat(tracefs, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);

    return events < 0 ? -1 : write(events, line, strlen(line));
}

uint32_t tracefs_define(int tracefs, uint64_t group, size_t index, const struct object *object,
                        const struct probe *probe)
{
    AUTO_FREE char *line = string_format("p:" NAME_FORMAT " /proc/self/fd/%d:0x%lx\n", group, index,
                                         object->descriptor, probe->file_offset);
    AUTO_FREE char *path = string_format("events/" NAME_FORMAT "/id", group, index);
    AUTO_CLOSE int file =
        write_command(tracefs, line) < 0 ? -1 : openat(tracefs, path, O_RDONLY | O_CLOEXEC);
    char id[16] = "";

    return file >= 0 && read(file, id, sizeof(id) - 1) > 0 ? (uint32_t)strtoul(id, NULL, 10) : 0;
}

bool tracefs_remove(int tracefs, uint64_t group, size_t index)
{
    AUTO_FREE char *line = string_format("-:" NAME_FORMAT "\n", group, index);

    return write_command(tracefs, line) >= 0 || errno != EBUSY;
}

/* The kernel refuses to remove those of a run that is alive. */
void tracefs_sweep(int tracefs)
{
    int events = openat(tracefs, "uprobe_events", O_RDONLY | O_CLOEXEC);
    AUTO_FCLOSE FILE *file = events < 0 ? NULL : fdopen(events, "r");
    AUTO_FREE char *line = NULL;
    string_list removals = {0};

    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        if (text_starts_with(line + 1, ":" GROUP_PREFIX))
            vector_push(&removals, string_format("-%.*s\n", (int)strcspn(line + 1, " "), line + 1));
    }
    VECTOR_FOR_EACH(removal, &removals)
        write_command(tracefs, *removal);
    string_list_free(&removals);
}

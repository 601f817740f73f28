#include "proc/cgroup.h"

#include <ctype.h>
#include <fts.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"

enum {
    CONTAINER_ID_LENGTH = 64,
    SHORT_ID_LENGTH = 12,
};

char *cgroup_find(const char *name, struct error *error)
{
    static const char *const roots[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
                                        "/sys/fs/cgroup/systemd/", "/sys/fs/cgroup/memory/"};

    for (size_t i = 0; *name && i < ARRAY_LENGTH(roots); i++) {
        AUTO_FREE char *list = string_format("%s%s/cgroup.procs", roots[i], name);

        if (access(list, R_OK) == 0)
            return string_format("%s%s", roots[i], name);
    }
    error_set(error,
              "there is no cgroup '%s'; give its folder under /sys/fs/cgroup, or its path from "
              "/proc/PID/cgroup",
              name);
    return NULL;
}

/* The number after `label` at the start of a line, or `otherwise`. */
static uint64_t read_number(const char *folder, const char *name, const char *label,
                            uint64_t otherwise)
{
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    char line[128];

    while (file && fgets(line, sizeof(line), file)) {
        if (text_starts_with(line, label) && isdigit((unsigned char)line[strlen(label)]))
            return strtoull(line + strlen(label), NULL, 10);
    }
    return otherwise;
}

/* The second name is version 1's, which has a huge number in place of no limit. */
static uint64_t limit_in(const char *folder)
{
    uint64_t limit = read_number(folder, "memory.max", "",
                                 read_number(folder, "memory.limit_in_bytes", "", UINT64_MAX));

    return limit > INT64_MAX / 2 ? UINT64_MAX : limit;
}

/* Cached files make way, so only anonymous memory counts as used. */
static uint64_t free_in(const char *folder)
{
    uint64_t limit = limit_in(folder);
    uint64_t used = read_number(folder, "memory.stat", "anon ",
                                read_number(folder, "memory.stat", "total_rss ", 0));

    return limit == UINT64_MAX ? limit : limit - MIN(used, limit);
}

static uint64_t least_above(const char *root, const char *text, uint64_t (*measure)(const char *))
{
    AUTO_FREE char *lines = string_copy(text);
    uint64_t least = UINT64_MAX;

    /* Each line is NUMBER:CONTROLLERS:PATH, and version 2 names no controller. */
    for (char *rest = lines; rest;) {
        char *path = strsep(&rest, "\n");
        const char *controllers = strsep(&path, ":") ? strsep(&path, ":") : NULL;

        if (!path || (*controllers && strcmp(controllers, "memory") != 0))
            continue;
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = '\0';

            AUTO_FREE char *folder = string_format("%s/%s%s", root, controllers, path);
            uint64_t room = measure(folder);
            least = MIN(least, room);
        }
    }
    return least;
}

uint64_t cgroup_free_memory(const char *root, const char *text)
{
    return least_above(root, text, free_in);
}

uint64_t cgroup_memory_limit(const char *root, const char *text)
{
    return least_above(root, text, limit_in);
}

/* A process of another pid namespace is listed as 0. */
static void add_processes(const char *folder, number_list *pids)
{
    AUTO_FREE char *path = string_format("%s/cgroup.procs", folder);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    char line[16];

    while (file && fgets(line, sizeof(line), file)) {
        uint32_t pid = (uint32_t)strtoul(line, NULL, 10);

        if (pid)
            vector_push(pids, pid);
    }
}

number_list cgroup_list_processes(const char *folder)
{
    FTS *tree = fts_open((char *[]){(char *)folder, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    number_list pids = {0};

    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_D)
            add_processes(entry->fts_path, &pids);
    }
    if (tree)
        fts_close(tree);
    return pids;
}

/* Where version 1 is mounted too, the unified hierarchy may be unused. */
static char *choose_path(const char *text)
{
    static const char *const hierarchies[] = {"::/", ":name=systemd:/", ":memory:/"};

    for (size_t i = 0; i < ARRAY_LENGTH(hierarchies); i++) {
        const char *line = strstr(text, hierarchies[i]);
        const char *path = line ? strchr(line, '/') : "";
        int length = (int)strcspn(path, "\n");

        if (length > 1)
            return string_format("%.*s", length, path);
    }
    return NULL;
}

/* Docker, containerd, CRI-O and Podman name a group for the id; LXC and nspawn for the name. */
static char *container_in(const char *part)
{
    static const char *const prefixes[] = {"lxc.payload.", "machine-", "systemd-nspawn@"};
    const char *id = strrchr(part, '-') ? strrchr(part, '-') + 1 : part;

    if (strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH)
        return strstr(part, "conmon") ? NULL : string_format("%.*s", SHORT_ID_LENGTH, id);
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++) {
        if (text_starts_with(part, prefixes[i])) {
            const char *name = part + strlen(prefixes[i]);
            const char *suffix = i ? strrchr(name, '.') : NULL;

            return string_format("%.*s", (int)(suffix ? (size_t)(suffix - name) : strlen(name)),
                                 name);
        }
    }
    return NULL;
}

static void replace(char **text, char *by)
{
    if (by) {
        free(*text);
        *text = by;
    }
}

void cgroup_describe(const char *text, struct process_facts *facts)
{
    facts->cgroup = choose_path(text);

    AUTO_FREE char *copy = string_copy(facts->cgroup);

    for (char *rest = copy; rest;) {
        const char *part = strsep(&rest, "/");
        char *container = container_in(part);

        replace(&facts->container, container);
        if (!container && (text_ends_with(part, ".service") || text_ends_with(part, ".scope")))
            replace(&facts->unit, string_copy(part));
    }
}

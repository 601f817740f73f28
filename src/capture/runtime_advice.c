#include "capture/runtime_advice.h"

#include "base/units.h"
#include "proc/procfs.h"

#define NODE_OPTION "--interpreted-frames-native-stack"
#define JAVA_OPTION "-XX:+PreserveFramePointer"

/* V8 takes an underscore for a dash. */
static bool mentions(uint32_t tid, const char *file, const char *option)
{
    size_t size = 0;
    AUTO_FREE char *text = proc_read(tid, file, &size);

    for (size_t i = 0; i < size; i++) {
        if (text[i] == '_')
            text[i] = '-';
    }
    return size && memmem(text, size, option, strlen(option));
}

static bool has_option(uint32_t tid, const char *option)
{
    return mentions(tid, "cmdline", option) || mentions(tid, "environ", option);
}

struct runtime_setup runtime_setup_read(uint32_t tid, enum runtime runtime)
{
    const char *option = runtime == RUNTIME_NODE   ? NODE_OPTION
                         : runtime == RUNTIME_JAVA ? JAVA_OPTION
                                                   : NULL;

    return (struct runtime_setup){runtime, option && !has_option(tid, option),
                                  runtime == RUNTIME_JAVA && !has_option(tid, "-Xcomp")};
}

bool runtime_generates_code(enum runtime runtime)
{
    return runtime == RUNTIME_NODE || runtime == RUNTIME_JAVA || runtime == RUNTIME_DOTNET;
}

char *runtime_advice_on_options(struct runtime_setup setup)
{
    if (!setup.lacks_option)
        return NULL;
    return string_copy(setup.runtime == RUNTIME_JAVA
                           ? "stacks are cut or lack frames in compiled Java methods, unless java "
                             "is started with " JAVA_OPTION
                           : "JavaScript functions are missing from stacks or have no names, "
                             "unless node is started with --perf-basic-prof " NODE_OPTION);
}

static char *remedy_for(enum runtime runtime, uint32_t pid)
{
    switch (runtime) {
    case RUNTIME_JAVA:
        return string_format("run `jcmd %u Compiler.perfmap` just before the trace ends, or start "
                             "java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
                             pid);
    case RUNTIME_NODE:
        return string_copy("start node with --perf-basic-prof");
    case RUNTIME_DOTNET:
        return string_copy("start it with DOTNET_PerfMapEnabled=3");
    default:
        return string_copy("have its runtime write that file");
    }
}

static char *advise_on_read_map(struct runtime_setup setup, const struct perf_map *map,
                                const char *path, bool has_nameless_frames)
{
    AUTO_FREE char *remedy = remedy_for(setup.runtime, map->pid);

    if (map->state == PERF_MAP_AT_LIMIT)
        return string_format("may lack names or have outdated ones, since %s reached a limit of "
                             "size, lines or memory after %s",
                             path, format_size(map->offset).text);
    if (!has_nameless_frames)
        return NULL;
    if (map->has_long_lines)
        return string_format("lacks some names; lines of over %s in %s are skipped",
                             format_size(PERF_MAP_MAX_LINE_BYTES).text, path);
    if (setup.runtime == RUNTIME_JAVA)
        return string_format("lacks some names, since %s has only the methods of one moment; %s",
                             path, remedy);
    return string_format("lacks some names, since %s does not have them", path);
}

char *runtime_advice_on_map(struct runtime_setup setup, const struct perf_map *map,
                            bool has_nameless_frames)
{
    static const char *const causes[] = {
        [PERF_MAP_ABSENT] = "does not exist",
        [PERF_MAP_UNREADABLE] = "is not a file that its user can read",
        [PERF_MAP_FOREIGN] = "is another user's, or a link",
        [PERF_MAP_STALE] = "was left by an earlier program",
    };
    AUTO_FREE char *path = string_format(PERF_MAP_PATH, map->inner_pid);

    if (map->state >= PERF_MAP_READ)
        return advise_on_read_map(setup, map, path, has_nameless_frames);
    /* For Node, the advice on its options has both. */
    if (!map->inner_pid || (!has_nameless_frames && !runtime_generates_code(setup.runtime)) ||
        (setup.runtime == RUNTIME_NODE && setup.lacks_option && map->state == PERF_MAP_ABSENT))
        return NULL;

    AUTO_FREE char *remedy = remedy_for(setup.runtime, map->pid);
    bool is_in_the_way = map->state == PERF_MAP_UNREADABLE || map->state == PERF_MAP_FOREIGN;

    return string_format("has no names, since %s %s; %s%s", path, causes[map->state],
                         is_in_the_way ? "remove it, and " : "", remedy);
}

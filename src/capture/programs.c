#include "capture/programs.h"

/* The analyzer assumes that what only a system header declares frees nothing. */
#ifdef __clang_analyzer__
struct bpf_object_skeleton;
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s);
#endif

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "capture/multi_link.h"
#include "memtrace.skel.h"

static struct wire_settings choose_settings(const struct programs_options *options)
{
    uint64_t size = options->ring_size;
    struct stat pid_namespace = {0};

    stat("/proc/self/ns/pid", &pid_namespace);
    /* Holding keeps the ring near half full, so stack copies can then use more of it. */
    return (struct wire_settings){
        .wake_level = size / 8,
        .hold_level = size / 4,
        .copy_level = options->can_hold ? size / 4 * 3 : size / 2,
        .drop_level = size - size / 16,
        .pid_namespace = (uint32_t)pid_namespace.st_ino,
        .links_cover_borrowers = !options->multi_links,
        .follow = options->follow,
    };
}

static bool load(struct programs *programs, const struct programs_options *options)
{
    struct memtrace_bpf *skeleton = programs->skeleton = memtrace_bpf__open();

    if (!skeleton)
        return false;
    programs->multi_links = options->multi_links;
    programs->on_entry = skeleton->progs.on_entry;
    programs->on_return = skeleton->progs.on_return;
    skeleton->rodata->settings = programs->settings = choose_settings(options);
    bpf_map__set_max_entries(skeleton->maps.ring, options->ring_size);
    bpf_program__set_autoload(skeleton->progs.on_signal, options->can_hold);
    if (options->multi_links) {
        enum bpf_attach_type type = (enum bpf_attach_type)MULTI_LINK_ATTACH_TYPE;

        bpf_program__set_expected_attach_type(programs->on_entry, type);
        bpf_program__set_expected_attach_type(programs->on_return, type);
    }
    /* This attaches the tracepoints. The uprobes name no file, so libbpf leaves them alone. */
    if (memtrace_bpf__load(skeleton) != 0 || memtrace_bpf__attach(skeleton) != 0)
        return false;
    programs->ring_descriptor = bpf_map__fd(skeleton->maps.ring);
    programs->shared = &skeleton->bss->shared;
    programs->processes = skeleton->bss->processes;
    programs->rules = skeleton->bss->rules;
    return true;
}

struct programs *programs_load(const struct programs_options *options, struct error *error)
{
    struct programs *programs = memory_zeroed(1, sizeof(*programs));

    if (!getenv("MEMTRACE_DEBUG"))
        libbpf_set_print(NULL);
    if (load(programs, options))
        return programs;
    error_set(error, "cannot load the BPF programs: %s; %s", strerror(errno),
              errno == ENOMEM ? "try a smaller --ring-size"
                              : "set MEMTRACE_DEBUG=1 to see the kernel's reason");
    programs_destroy(programs);
    return NULL;
}

void programs_destroy(struct programs *programs)
{
    if (!programs)
        return;
    memtrace_bpf__destroy(programs->skeleton);
    free(programs);
}

static int watched_map(const struct programs *programs)
{
    return bpf_map__fd(programs->skeleton->maps.watched);
}

bool programs_watch(struct programs *programs, uint32_t pid)
{
    return bpf_map_update_elem(watched_map(programs), &pid, &pid, BPF_ANY) == 0;
}

void programs_unwatch(struct programs *programs, uint32_t pid)
{
    bpf_map_delete_elem(watched_map(programs), &pid);
}

bool programs_is_watching(const struct programs *programs, uint32_t pid)
{
    uint32_t value;

    return bpf_map_lookup_elem(watched_map(programs), &pid, &value) == 0;
}

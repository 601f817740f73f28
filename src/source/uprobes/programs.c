#include "source/uprobes/programs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "arch/pages.h"
#include "base/memory.h"
#include "base/shortage.h"
#include "memtrace.skel.h"
#include "source/uprobes/multi_link.h"

static bool kernel_is_at_least(const char *version)
{
    struct utsname names;

    return uname(&names) == 0 && strverscmp(names.release, version) >= 0;
}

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
        .sample_interval = options->sample_interval,
        .awaited_types = options->awaited_types,
        .pid_namespace = (uint32_t)pid_namespace.st_ino,
        .follow = options->follow,
        .finds_all_storage = kernel_is_at_least("6.2"),
    };
}

/* Through a pointer, or the analyzer misreads the generated code's error path as a leak. */
static struct memtrace_bpf *(*volatile open_skeleton)(void) = memtrace_bpf__open;

static void prepare_pause_programs(struct memtrace_bpf *skeleton, bool are_loaded)
{
    struct bpf_program *all[] = {skeleton->progs.on_call_end, skeleton->progs.on_timer,
                                 skeleton->progs.survey_thread};

    for (size_t i = 0; i < ARRAY_LENGTH(all); i++) {
        bpf_program__set_autoload(all[i], are_loaded);
        bpf_program__set_autoattach(all[i], false);
    }
}

/* Few runs need this program, so it is not among those that each run waits for. */
static void leave_out_touches(struct memtrace_bpf *skeleton)
{
    bpf_program__set_autoload(skeleton->progs.on_fault, false);
    bpf_map__set_autocreate(skeleton->maps.touching, false);
}

static bool load(struct programs *programs, const struct programs_options *options)
{
    struct memtrace_bpf *skeleton = programs->skeleton = open_skeleton();

    if (!skeleton)
        return false;
    programs->multi_links = options->multi_links;
    skeleton->rodata->settings = programs->settings = choose_settings(options);
    skeleton->rodata->machine =
        (struct wire_machine){arch_page_bytes(), unwind_code_address(UINT64_MAX >> 9)};
    bpf_map__set_max_entries(skeleton->maps.ring, options->ring_size);
    bpf_program__set_autoload(skeleton->progs.on_signal, options->can_hold);
    bpf_program__set_autoload(skeleton->progs.before_annotation, kernel_is_at_least("6.0"));
    prepare_pause_programs(skeleton, !options->sample_interval);
    leave_out_touches(skeleton);
    if (options->multi_links) {
        enum bpf_attach_type type = (enum bpf_attach_type)MULTI_LINK_ATTACH_TYPE;

        bpf_program__set_expected_attach_type(skeleton->progs.on_entry, type);
        bpf_program__set_expected_attach_type(skeleton->progs.on_leave, type);
        bpf_program__set_expected_attach_type(skeleton->progs.before_annotation, type);
    }
    /* This attaches the tracepoints. The uprobes name no file, so libbpf leaves them alone. */
    if (memtrace_bpf__load(skeleton) != 0 || memtrace_bpf__attach(skeleton) != 0)
        return false;
    programs->ring_descriptor = bpf_map__fd(skeleton->maps.ring);
    programs->holds_descriptor = bpf_map__fd(skeleton->maps.holds);
    programs->shared = &skeleton->bss->shared;
    programs->processes = skeleton->bss->processes;
    programs->go_calls = skeleton->bss->go_calls;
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
              errno == ENOMEM   ? "try a smaller --ring-size"
              : errno == EMFILE ? SHORTAGE_WORDS
                                : "set MEMTRACE_DEBUG=1 to see the kernel's reason");
    programs_destroy(programs);
    return NULL;
}

void programs_destroy(struct programs *programs)
{
    if (!programs)
        return;
    memtrace_bpf__destroy(programs->touch_skeleton);
    memtrace_bpf__destroy(programs->perf_skeleton);
    memtrace_bpf__destroy(programs->skeleton);
    free(programs);
}

/* Loads some of the programs once more, over the first skeleton's maps. */
static struct memtrace_bpf *load_beside(const struct memtrace_bpf *first, bool is_for_touches)
{
    struct memtrace_bpf *skeleton = open_skeleton();
    struct bpf_program *program;

    if (!skeleton)
        return NULL;
    bpf_object__for_each_program(program, skeleton->obj) {
        bool is_uprobe = program == skeleton->progs.on_entry ||
                         program == skeleton->progs.on_leave ||
                         program == skeleton->progs.before_annotation;

        bpf_program__set_autoload(program,
                                  is_for_touches ? program == skeleton->progs.on_fault : is_uprobe);
    }
    skeleton->rodata->settings = first->rodata->settings;
    skeleton->rodata->machine = first->rodata->machine;
    if (bpf_map__reuse_fd(skeleton->maps.ring, bpf_map__fd(first->maps.ring)) == 0 &&
        bpf_map__reuse_fd(skeleton->maps.threads, bpf_map__fd(first->maps.threads)) == 0 &&
        bpf_map__reuse_fd(skeleton->maps.spare_threads, bpf_map__fd(first->maps.spare_threads)) ==
            0 &&
        bpf_map__reuse_fd(skeleton->maps.members, bpf_map__fd(first->maps.members)) == 0 &&
        bpf_map__reuse_fd(skeleton->maps.gates, bpf_map__fd(first->maps.gates)) == 0 &&
        bpf_map__reuse_fd(skeleton->maps.interpreters, bpf_map__fd(first->maps.interpreters)) ==
            0 &&
        bpf_map__reuse_fd(skeleton->maps.holds, bpf_map__fd(first->maps.holds)) == 0 &&
        bpf_map__reuse_fd(skeleton->maps.bss, bpf_map__fd(first->maps.bss)) == 0 &&
        memtrace_bpf__load(skeleton) == 0)
        return skeleton;
    memtrace_bpf__destroy(skeleton);
    return NULL;
}

bool programs_for_links(struct programs *programs, bool perf_links, struct uprobe_programs *uprobes,
                        struct error *error)
{
    struct memtrace_bpf *skeleton = programs->skeleton;

    if (perf_links && programs->multi_links) {
        if (!programs->perf_skeleton)
            programs->perf_skeleton = load_beside(skeleton, false);
        skeleton = programs->perf_skeleton;
    }
    if (!skeleton)
        return error_set_cause(error, errno, "cannot load the BPF programs: %s", strerror(errno));
    *uprobes = (struct uprobe_programs){skeleton->progs.on_entry, skeleton->progs.on_leave,
                                        skeleton->progs.before_annotation};
    return true;
}

struct bpf_program *programs_for_touches(struct programs *programs, uint32_t pid, uint32_t slot)
{
    if (!programs->has_tried_touches)
        programs->touch_skeleton = load_beside(programs->skeleton, true);
    programs->has_tried_touches = true;

    const struct memtrace_bpf *skeleton = programs->touch_skeleton;

    return skeleton && bpf_map_update_elem(bpf_map__fd(skeleton->maps.touching), &pid, &slot,
                                           BPF_ANY) == 0
               ? skeleton->progs.on_fault
               : NULL;
}

void programs_end_touches(struct programs *programs, uint32_t pid)
{
    bpf_map_delete_elem(bpf_map__fd(programs->touch_skeleton->maps.touching), &pid);
}

struct pause_programs programs_for_pauses(const struct programs *programs)
{
    const struct memtrace_bpf *skeleton = programs->skeleton;

    return (struct pause_programs){skeleton->progs.on_call_end, skeleton->progs.on_timer,
                                   skeleton->progs.survey_thread};
}

static int watched_map(const struct programs *programs)
{
    return bpf_map__fd(programs->skeleton->maps.watched);
}

bool programs_watch(struct programs *programs, uint32_t pid)
{
    return bpf_map_update_elem(watched_map(programs), &pid, &pid, BPF_ANY) == 0;
}

void programs_set_anchor(struct programs *programs, uint32_t pid, uint32_t tid)
{
    bpf_map_update_elem(watched_map(programs), &pid, &tid, BPF_EXIST);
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

bool programs_set_member(struct programs *programs, uint32_t pid, struct wire_member member)
{
    return bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.members), &pid, &member,
                               BPF_ANY) == 0;
}

void programs_remove_member(struct programs *programs, uint32_t pid)
{
    bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.members), &pid);
}

void programs_set_gate(struct programs *programs, uint32_t pid, struct wire_gate gate)
{
    int map = bpf_map__fd(programs->skeleton->maps.gates);

    if (gate.counter)
        bpf_map_update_elem(map, &pid, &gate, BPF_ANY);
    else
        bpf_map_delete_elem(map, &pid);
}

void programs_set_interpreter(struct programs *programs, uint32_t pid,
                              const struct python_layout *layout)
{
    int map = bpf_map__fd(programs->skeleton->maps.interpreters);

    if (layout->code_type)
        bpf_map_update_elem(map, &pid, layout, BPF_ANY);
    else
        bpf_map_delete_elem(map, &pid);
}

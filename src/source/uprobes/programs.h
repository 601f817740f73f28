/* The BPF programs once loaded, and the tables that they share with userspace. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "wire/machine.h"
#include "wire/wire.h"

struct programs_options {
    uint32_t ring_size; /* a power of two */
    bool multi_links;
    bool follow;
    bool can_hold;
    uint32_t awaited_types;
    uint64_t sample_interval;
};

struct uprobe_programs {
    struct bpf_program *on_entry;
    struct bpf_program *on_leave;
    struct bpf_program *before_annotation; /* not loaded before Linux 6.0 */
};

struct pause_programs {
    struct bpf_program *on_call_end;
    struct bpf_program *on_timer;
    struct bpf_program *survey_thread;
};

struct programs {
    struct memtrace_bpf *skeleton;
    struct memtrace_bpf *perf_skeleton;  /* shares the first one's maps */
    struct memtrace_bpf *touch_skeleton; /* likewise */
    bool has_tried_touches;
    bool multi_links;
    int ring_descriptor;
    int holds_descriptor; /* of the map in bpf/hold.bpf.h */
    struct wire_settings settings;
    volatile struct wire_shared *shared;
    volatile struct wire_process *processes;
    volatile __u64 *go_calls;
    volatile struct wire_rule_bucket *rules;
};

struct programs *programs_load(const struct programs_options *options, struct error *error);
void programs_destroy(struct programs *programs);

/*
 * A loaded program serves only one kind of link, so those for the other kind are loaded on demand.
 */
bool programs_for_links(struct programs *programs, bool perf_links, struct uprobe_programs *uprobes,
                        struct error *error);

/* The program for the page faults of this process, or NULL. The second call undoes a success. */
struct bpf_program *programs_for_touches(struct programs *programs, uint32_t pid, uint32_t slot);
void programs_end_touches(struct programs *programs, uint32_t pid);

/* Not in sampled mode, which never pauses. */
struct pause_programs programs_for_pauses(const struct programs *programs);

/* A watched pid's forks, execs and exit are reported. BPF ends the watch at the exit. */
bool programs_watch(struct programs *programs, uint32_t pid);
/* Names the thread whose own exit is to be reported; at first that is the leader. */
void programs_set_anchor(struct programs *programs, uint32_t pid, uint32_t tid);
void programs_unwatch(struct programs *programs, uint32_t pid);
bool programs_is_watching(const struct programs *programs, uint32_t pid);

bool programs_set_member(struct programs *programs, uint32_t pid, struct wire_member member);
void programs_remove_member(struct programs *programs, uint32_t pid);
/* A gate with no counter stands for none. */
void programs_set_gate(struct programs *programs, uint32_t pid, struct wire_gate gate);
/* A layout that is all zeros says that the process has no interpreter. */
void programs_set_interpreter(struct programs *programs, uint32_t pid,
                              const struct python_layout *layout);

/* The BPF programs once loaded, and the tables that they share with userspace. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "memtrace_wire.h"

struct programs_options {
    uint32_t ring_size; /* a power of two */
    bool multi_links;
    bool follow;
    bool can_hold;
};

struct programs {
    struct memtrace_bpf *skeleton;
    bool multi_links;
    struct bpf_program *on_entry;
    struct bpf_program *on_return;
    int ring_descriptor;
    struct wire_settings settings;
    volatile struct wire_shared *shared;
    volatile struct wire_process *processes;
    volatile struct wire_rule_bucket *rules;
};

struct programs *programs_load(const struct programs_options *options, struct error *error);
void programs_destroy(struct programs *programs);

/* A watched pid's forks, execs and exit are reported. BPF ends the watch at the exit. */
bool programs_watch(struct programs *programs, uint32_t pid);
void programs_unwatch(struct programs *programs, uint32_t pid);
bool programs_is_watching(const struct programs *programs, uint32_t pid);

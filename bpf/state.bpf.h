/* The maps, and the state that each traced thread keeps between probes. */
#pragma once

#include "arch/arch.bpf.h"
#include "wire/sampling.h"
#include "wire/wire.h"

enum {
    MAX_OPEN_CALLS = 4,
    MAX_PID_LEVELS = 33,
    WINDOW_SIZE = 4096,
    PYTHON_WINDOW_BYTES = 256,
};

/* A call that has been entered and has not returned. */
struct open_call {
    __u64 sp; /* its slot, as in arch/unwind.h; 0 in an unused entry */
    __u64 pointer;
    __u64 size;
    __u64 probe_address;
    __u64 return_address;
    struct caller_frame caller;
    __u8 action;
    __u8 may_vanish;
    __u16 flags; /* for its records */
    __u32 map_flags;
};

struct recent_free {
    __u64 pointer;
    __u64 return_address;
    __u64 probe_address;
};

/* See python.bpf.h. */
struct python_walk {
    __u64 frame; /* the next one, or 0 */
    __u64 seed;
    __u64 hash;
    __u64 hashed; /* the address of the words that go into it */
    __u64 file;   /* the latest that has been hashed in this walk */
    __u64 file_hash;
    __u64 has_failed;
    struct wire_python_code code;
    struct python_code rest; /* the bytes of that code that are yet to be sent */
};

/*
 * Scratch memory is per task: uprobe programs can be preempted, so a per-CPU buffer would be
 * overwritten. Task storage above 8 KiB cannot be allocated on recent kernels.
 */
struct thread {
    __u32 pid; /* of the process whose heap it uses; 0 until identified */
    __u32 tid;
    __u32 is_borrower;
    __u32 open_count;
    struct open_call open_calls[MAX_OPEN_CALLS]; /* in no order, since stacks can switch */
    struct unwind_call present; /* that is being entered or left, if ARCH_SEEKS_RETURNS */
    __u64 newest_block;         /* since the innermost operator new began */
    struct recent_free recent_free;
    __u32 ticket; /* the latest that it has met */
    __u32 lost_return;
    __u32 has_cost_risen;
    __u32 hits; /* since the last one that was timed */
    __u64 timed_since_ns;
    struct sampler sampler;
    struct sampler pool_sampler;
    __u64 arguments[8];
    __u64 clock_jiffy; /* the jiffy in which call.time_ns was read */

    struct unwind_cursor cursor;
    __u64 rule_space;
    __u64 rule_mask;
    __u64 walked_top; /* where its last whole walk ended */
    __u64 has_holes;
    __u64 window_start;
    __u64 window_size;
    __u64 copy_next;
    __u64 copy_end;
    __u64 copied_bytes;
    /* The Python frames are read before the native ones, and through a smaller window. */
    union {
        __u64 window[WINDOW_SIZE / 8];
        struct {
            __u64 python_window[PYTHON_WINDOW_BYTES / 8 + 1];
            struct python_walk python;
        };
    };

    struct wire_call call;
    __u32 frames[WIRE_MAX_FRAMES + 1];
};

_Static_assert(sizeof(struct thread) < 8192 - 256, "task storage must fit an 8 KiB allocation");

const volatile struct wire_settings settings;
/* Globals, which userspace maps and BPF reads without a helper. */
struct wire_shared shared;
struct wire_process processes[WIRE_MAX_PROCESSES] __attribute__((aligned(64)));
__u64 go_calls[WIRE_MAX_PROCESSES]; /* by slot: the function by which Go calls C, or 0 */
struct wire_rule_bucket rules[1 << WIRE_RULE_BUCKET_BITS] __attribute__((aligned(64)));

/* BPF has no C11 atomics. An addition orders all accesses only if its result is used. */
static __always_inline void full_fence(void)
{
    __u64 before = __sync_fetch_and_add(&shared.fence, 1);

    asm volatile("" : : "r"(before) : "memory");
}

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread);
} threads SEC(".maps");

/* For the threads that could not get task storage, by the address of their task. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 64);
    __type(key, __u64);
    __type(value, struct thread);
} spare_threads SEC(".maps");

__u64 blank_thread[sizeof(struct thread) / 8];

/* The pids whose forks, execs and exits are reported, each with its anchor thread. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4 * WIRE_MAX_PROCESSES);
    __type(key, __u32);
    __type(value, __u32);
} watched SEC(".maps");

/* By pid. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, WIRE_MAX_PROCESSES);
    __type(key, __u32);
    __type(value, struct wire_member);
} members SEC(".maps");

/* By pid. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, WIRE_MAX_PROCESSES);
    __type(key, __u32);
    __type(value, struct wire_gate);
} gates SEC(".maps");

/* A task's id in memtrace's pid namespace, or 0 if it has none there. */
static __noinline __u32 visible_id(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u32 deepest = BPF_CORE_READ(pid, level);
    char *numbers = (char *)pid + bpf_core_field_offset(struct pid, numbers);

    for (__u32 level = 0; level < MAX_PID_LEVELS && level <= deepest; level++) {
        struct upid *upid = (void *)(numbers + (__u64)level * bpf_core_type_size(struct upid));

        if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(upid, nr);
    }
    return 0;
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
    return visible_id(BPF_CORE_READ(task, group_leader));
}

static __always_inline struct thread *known_thread(struct task_struct *task)
{
    __u64 key = (__u64)task;

    return bpf_task_storage_get(&threads, task, 0, 0) ?: bpf_map_lookup_elem(&spare_threads, &key);
}

/* Task storage cannot be created while a task that was preempted on this CPU is using its own. */
static __always_inline struct thread *new_thread(struct task_struct *task)
{
    struct thread *thread = bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    __u64 key = (__u64)task;

    if (thread || !settings.finds_all_storage)
        return thread;
    bpf_map_update_elem(&spare_threads, &key, blank_thread, BPF_NOEXIST);
    return bpf_map_lookup_elem(&spare_threads, &key);
}

static __always_inline struct thread *current_thread(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = known_thread(task) ?: new_thread(task);

    if (thread && !thread->pid) {
        struct task_struct *parent = BPF_CORE_READ(task, real_parent);

        thread->is_borrower = BPF_CORE_READ(parent, mm) == BPF_CORE_READ(task, mm);
        thread->pid = visible_pid(thread->is_borrower ? parent : task);
        thread->tid = visible_id(task);
    }
    return thread;
}

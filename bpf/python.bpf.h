/*
 * Reads the Python frames of the current thread. BPF does not see a code object go, and another may
 * take its address, so a code's key is a hash of its content.
 */
#pragma once

#include "ring.bpf.h"

enum {
    DESCRIBED_CODES = 1 << 15,
    MAX_HASHED_BYTES = 4096, /* of each part */
};

#define KEY_OF_BPF (1ULL << (PYTHON_KEY_BITS - 1)) /* sets it apart from the gate's keys */

/* By pid. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, WIRE_MAX_PROCESSES);
    __type(key, __u32);
    __type(value, struct python_layout);
} interpreters SEC(".maps");

/* The hashes of the codes that memtrace knows, each in the place that its lowest bits give. */
__u64 described_codes[DESCRIBED_CODES];

/* Members that are read together lie close together, so each read fills a small window. */
__noinline __u64 python_word(struct thread *thread, __u64 address)
{
    if (!thread)
        return 0;
    if (address - thread->window_start >= thread->window_size) {
        __u64 start = address & ~63ULL;
        __u64 size = ARCH_MIN_PAGE_BYTES - (start & (ARCH_MIN_PAGE_BYTES - 1));

        size = size < PYTHON_WINDOW_BYTES ? size : PYTHON_WINDOW_BYTES;
        thread->window_start = start;
        thread->window_size = size;
        if (bpf_probe_read_user(thread->python_window, size, (void *)start)) {
            thread->window_size = 0;
            thread->python.has_failed = true;
            return 0;
        }
    }
    return thread->python_window[(address - thread->window_start) / 8 % (PYTHON_WINDOW_BYTES / 8)];
}

static __always_inline __u64 read_python(void *thread, __u64 address)
{
    return python_word(thread, address);
}

/* Moves on by one piece of the code's parts. Returns its size, or 0 after the last. */
static __always_inline __u64 take_piece(struct python_walk *walk, __u64 *address)
{
#pragma unroll
    for (int part = 0; part < PYTHON_PARTS; part++) {
        __u64 size = walk->rest.sizes[part];

        if (size) {
            size = size < WIRE_PYTHON_PIECE_BYTES ? size : WIRE_PYTHON_PIECE_BYTES;
            *address = walk->rest.addresses[part];
            walk->rest.addresses[part] += size;
            walk->rest.sizes[part] -= size;
            return size;
        }
    }
    return 0;
}

static long send_piece(__u32 index, struct thread **context)
{
    struct thread *thread = *context;
    __u64 address = 0;
    __u64 size = take_piece(&thread->python, &address);

    barrier_var(size);
    if (!size || size > WIRE_PYTHON_PIECE_BYTES)
        return 1;

    struct wire_python_piece *piece = bpf_ringbuf_reserve(&ring, sizeof(*piece), 0);
    if (!piece) {
        thread->python.has_failed = true;
        return 1;
    }
    piece->header = thread->call.header;
    piece->header.type = WIRE_PYTHON_PIECE;
    piece->size = size;
    if (bpf_probe_read_user(piece->bytes, size, (void *)address)) {
        thread->python.has_failed = true;
        bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
        return 1;
    }
    bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    return 0;
}

static __always_inline bool describe_code(struct thread *thread)
{
    struct python_walk *walk = &thread->python;
    struct thread *context = thread;

    walk->code.header = thread->call.header;
    walk->code.header.type = WIRE_PYTHON_CODE;
    if (ring_waiting() > settings.copy_level ||
        bpf_ringbuf_output(&ring, &walk->code, sizeof(walk->code), BPF_RB_NO_WAKEUP))
        return false;
    walk->rest = walk->code.code;
    bpf_loop(2 * PYTHON_MAX_TABLE_BYTES / WIRE_PYTHON_PIECE_BYTES, send_piece, &context, 0);
    return !walk->has_failed;
}

static long hash_word(__u32 index, struct thread **context)
{
    struct thread *thread = *context;
    __u64 hash = thread->python.hash ^ python_word(thread, thread->python.hashed + 8ULL * index);

    hash *= 0x9e3779b97f4a7c15ULL;
    thread->python.hash = hash ^ hash >> 29;
    return 0;
}

/* What follows the part in its last word stays the same while the part lives. */
static __always_inline __u64 hash_part(const struct python_layout *layout, struct thread *thread,
                                       __u64 object, enum python_part part)
{
    struct python_walk *walk = &thread->python;
    struct thread *context = thread;

    python_locate_part(layout, object, part, &walk->rest, read_python, thread);

    __u32 size = walk->rest.sizes[part];
    walk->hash = size;
    walk->hashed = walk->rest.addresses[part];
    bpf_loop(((size < MAX_HASHED_BYTES ? size : MAX_HASHED_BYTES) + 7) / 8, hash_word, &context, 0);
    return walk->hash;
}

/*
 * Each read of the process is dear. From 3.12 on a code has a number of its own, which spares
 * reading its parts. Before that, most frames have the file of the one before.
 */
static __always_inline __u64 hash_code(const struct python_layout *layout, struct thread *thread,
                                       __u64 address)
{
    struct python_walk *walk = &thread->python;
    __u32 line = python_read_short(read_python, thread, address + layout->code_first_line);
    __u32 version = layout->code_version
                        ? python_read_short(read_python, thread, address + layout->code_version)
                        : 0;
    __u64 name = python_word(thread, address + layout->code_parts[PYTHON_NAME]);
    __u64 file = python_word(thread, address + layout->code_parts[PYTHON_FILE]);
    __u64 lines = python_word(thread, address + layout->code_parts[PYTHON_LINES]);
    __u64 hash = sampling_mix(walk->seed + line + ((__u64)version << 32));

    if (version)
        return sampling_mix(sampling_mix(hash + address) + lines);
    if (file != walk->file) {
        walk->file_hash = hash_part(layout, thread, file, PYTHON_FILE);
        walk->file = walk->has_failed ? 0 : file;
    }
    hash = sampling_mix(hash + walk->file_hash);
    hash = sampling_mix(hash + hash_part(layout, thread, name, PYTHON_NAME));
    return sampling_mix(hash + hash_part(layout, thread, lines, PYTHON_LINES));
}

/* Describes the code if memtrace does not know it yet. */
__noinline __u64 python_key(const struct python_layout *layout, struct thread *thread,
                            __u64 address)
{
    if (!layout || !thread)
        return PYTHON_UNREAD_CODE;

    struct python_walk *walk = &thread->python;

    walk->has_failed = false;
    if (!python_is_code(layout, address, read_python, thread))
        return PYTHON_UNREAD_CODE;

    __u64 hash = hash_code(layout, thread, address);
    __u64 *described = &described_codes[hash % DESCRIBED_CODES];

    walk->code.code.key = hash % KEY_OF_BPF | KEY_OF_BPF;
    if (walk->has_failed ||
        (*described != hash &&
         !(python_read_code(layout, address, &walk->code.code, read_python, thread) &&
           describe_code(thread))))
        return PYTHON_UNREAD_CODE;
    *described = hash;
    return walk->code.code.key;
}

struct python_loop {
    const struct python_layout *layout;
    struct thread *thread;
};

static long take_python_frame(__u32 index, struct python_loop *loop)
{
    struct thread *thread = loop->thread;
    struct python_walk *walk = &thread->python;
    __u64 count = frame_count(thread);

    if (!walk->frame || count >= 2 * PYTHON_MAX_FRAMES)
        return 1;
    walk->has_failed = false;

    struct python_place place = python_step(loop->layout, walk->frame, read_python, thread);
    if (walk->has_failed)
        return 1;
    if (place.has_code)
        place.bits |= python_key(loop->layout, thread, place.code);
    thread->frames[count] = place.bits;
    thread->frames[count + 1] = place.bits >> 32;
    thread->call.frame_count = count + 2;
    walk->frame = place.caller;
    return 0;
}

/* Puts them at the start of the call's frames, which must have none yet. */
__noinline int walk_python(struct wire_process *process, struct thread *thread)
{
    if (!process || !thread)
        return 0;

    __u32 pid = process->pid;
    struct python_loop loop = {bpf_map_lookup_elem(&interpreters, &pid), thread};

    if (!loop.layout)
        return 0;
    thread->window_size = 0;
    thread->python.seed = process->seed;
    thread->python.file = 0;

    __u64 pointer = thread_pointer(bpf_get_current_task_btf());
    __u64 slot = python_state_slot(loop.layout, pointer, read_python, thread);
    __u64 state = python_thread_state(loop.layout, pointer, slot, read_python, thread);

    thread->python.frame = python_first_frame(loop.layout, state, read_python, thread);
    bpf_loop(PYTHON_MAX_FRAMES, take_python_frame, &loop, 0);
    thread->call.python_count = thread->call.frame_count / 2;
    thread->call.is_python_cut = thread->python.frame != 0;
    thread->window_size = 0;
    return 0;
}

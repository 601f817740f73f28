/*
 * How BPF and the gate read the Python frames of a thread, and what they send of them.
 *
 * A code object may be gone by the time memtrace hears of a call. So a walker describes each code
 * object when it first meets it, under a key, and a frame is that key and a position in the code.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum {
    PYTHON_MAX_FRAMES = 200,
    PYTHON_MAX_NAME_BYTES = 4096,
    PYTHON_MAX_TABLE_BYTES = 256 << 10,
    PYTHON_MAX_KEYS = 1024,     /* of pthread_key_create */
    PYTHON_LARGEST_SMALL = 512, /* pymalloc passes larger requests on to malloc */

    /* These offsets are the same in every version that memtrace knows. */
    PYTHON_TYPE = 8,
    PYTHON_LENGTH = 16,
    PYTHON_STRING_STATE = 32,
    PYTHON_BYTES_DATA = 32,
};

/* Where one process's interpreter keeps things. It is all zeros in a process that has none. */
struct python_layout {
    /* Addresses */
    __u64 code_type;
    __u64 key; /* under which each thread keeps its state: a flag that it exists, and its number */
    __u64 finalizing;
    __u64 start; /* of the interpreter's machine code */
    __u64 end;

    /* Offsets. One that a version lacks is 0. */
    __s16 libc_keys; /* these two from the thread pointer */
    __s16 libc_record;
    __u16 thread_id;
    __u16 thread_frame;
    __u8 has_link; /* that leads to the frame by way of a record on the C stack */
    __u8 link_frame;
    __u8 frame_previous;
    __u8 frame_code;
    __u8 frame_position;
    __u8 position_bytes; /* if that is an index, the bytes of each step. Else it is a pointer. */
    __u8 frame_is_entry;
    __u8 frame_owner; /* from 3.12 on, an entry is a frame without code, which this tells */
    __u8 code_first_line;
    __u8 code_first_traceable;
    __u8 code_version;
    __u8 code_parts[3]; /* see enum python_part */
    __u8 code_start;
    __u8 ascii_bytes; /* of a string's header */
    __u8 string_bytes;
    __u8 has_flat_keys; /* musl has one array of them, and glibc two levels */
};

enum python_part {
    PYTHON_NAME,
    PYTHON_FILE,
    PYTHON_LINES,
    PYTHON_PARTS,
};

/* A description starts with this, and goes on with the bytes of the three parts. */
struct python_code {
    __u64 key;
    __u32 first_line;
    __u32 first_traceable; /* before this instruction, its frame is still being set up */
    __u64 addresses[PYTHON_PARTS];
    __u32 sizes[PYTHON_PARTS];
    __u8 widths[4]; /* the bytes of each character, in the first two parts */
};

#define PYTHON_KEY_BITS 40
#define PYTHON_ENTRY_BIT (1ULL << 63)

union python_frame {
    __u64 bits;
    struct {
        __u64 key : PYTHON_KEY_BITS;
        __u64 position : 23; /* the instruction's offset in bytes, plus PYTHON_POSITION_BIAS */
        __u64 is_entry : 1;  /* native code has called it, so it is the last of its evaluator's */
    };
};

enum {
    PYTHON_NO_CODE = 0, /* in place of a key */
    PYTHON_UNREAD_CODE = 1,
    PYTHON_POSITION_BIAS = 2, /* a frame that has not begun is one instruction before the first */
    PYTHON_NO_POSITION = (1 << 23) - 1,
    PYTHON_OWNED_BY_C = 3,
};

/* The word at an address that is a multiple of 8, or 0 if it cannot be read. */
typedef __u64 python_reader(void *memory, __u64 address);

#define PYTHON_INLINE static inline __attribute__((always_inline))

/* All else follows from the interpreter and from libc, which is loaded after it. */
PYTHON_INLINE bool python_layout_is_same(const struct python_layout *a,
                                         const struct python_layout *b)
{
    return a->code_type == b->code_type && a->libc_keys == b->libc_keys;
}

/* For a member that is shorter than a word. The caller cuts the result to its width. */
PYTHON_INLINE __u64 python_read_short(python_reader *read, void *memory, __u64 address)
{
    return read(memory, address & ~7ULL) >> 8 * (address & 7);
}

/*
 * Where the thread keeps its state, or 0. Unlike the interpreter's current state, the one under
 * this key stays when the GIL is released.
 */
PYTHON_INLINE __u64 python_state_slot(const struct python_layout *layout, __u64 thread_pointer,
                                      python_reader *read, void *memory)
{
    __u64 word = read(memory, layout->key);
    __u64 key = word >> 32;
    __u64 keys = thread_pointer + layout->libc_keys;

    if (!(__u32)word || key >= PYTHON_MAX_KEYS || read(memory, layout->finalizing))
        return 0;
    keys = read(memory, keys + (layout->has_flat_keys ? 0 : key / 32 * 8));
    return keys + (layout->has_flat_keys ? key * 8 : key % 32 * 16 + 8);
}

PYTHON_INLINE __u64 python_thread_state(const struct python_layout *layout, __u64 thread_pointer,
                                        __u64 slot, python_reader *read, void *memory)
{
    __u64 state = slot ? read(memory, slot) : 0;

    return state && read(memory, state + layout->thread_id) == thread_pointer + layout->libc_record
               ? state
               : 0;
}

/* The innermost frame, or 0. */
PYTHON_INLINE __u64 python_first_frame(const struct python_layout *layout, __u64 state,
                                       python_reader *read, void *memory)
{
    __u64 frame = state ? read(memory, state + layout->thread_frame) : 0;

    return layout->has_link && frame ? read(memory, frame + layout->link_frame) : frame;
}

struct python_place {
    __u64 caller;
    bool has_code; /* else it only marks an entry */
    __u64 code;
    __u64 bits; /* of its union python_frame, without the key */
};

PYTHON_INLINE struct python_place python_step(const struct python_layout *layout, __u64 frame,
                                              python_reader *read, void *memory)
{
    struct python_place place = {.caller = read(memory, frame + layout->frame_previous),
                                 .bits = PYTHON_ENTRY_BIT};

    if (layout->frame_owner &&
        (__u8)python_read_short(read, memory, frame + layout->frame_owner) >= PYTHON_OWNED_BY_C)
        return place;
    if (layout->frame_is_entry
            ? !(__u8)python_read_short(read, memory, frame + layout->frame_is_entry)
            : layout->frame_owner)
        place.bits = 0;
    place.has_code = true;
    /* From 3.14 on, the lowest bits of that pointer are flags. */
    place.code = read(memory, frame + layout->frame_code) & ~7ULL;

    __u64 position = read(memory, frame + layout->frame_position);
    position = layout->position_bytes ? (__u64)(__s32)position * layout->position_bytes
                                      : position - place.code - layout->code_start;
    position += PYTHON_POSITION_BIAS;
    place.bits |= (position < PYTHON_NO_POSITION ? position : PYTHON_NO_POSITION)
                  << PYTHON_KEY_BITS;
    return place;
}

/* A string whose characters do not follow its header gets the size 0. */
PYTHON_INLINE void python_locate_part(const struct python_layout *layout, __u64 object,
                                      enum python_part part, struct python_code *code,
                                      python_reader *read, void *memory)
{
    enum {
        IS_COMPACT = 0x20,
        IS_ASCII = 0x40,
    };
    __u64 size = read(memory, object + PYTHON_LENGTH);
    __u64 limit = PYTHON_MAX_TABLE_BYTES;

    code->addresses[part] = object + PYTHON_BYTES_DATA;
    if (part != PYTHON_LINES) {
        __u64 state = read(memory, object + PYTHON_STRING_STATE);

        code->widths[part] = state >> 2 & 7;
        code->addresses[part] =
            object + (state & IS_ASCII ? layout->ascii_bytes : layout->string_bytes);
        size *= state & IS_COMPACT ? code->widths[part] : 0;
        limit = PYTHON_MAX_NAME_BYTES;
    }
    code->sizes[part] = size < limit ? size : limit;
}

PYTHON_INLINE bool python_is_code(const struct python_layout *layout, __u64 address,
                                  python_reader *read, void *memory)
{
    return read(memory, address) && read(memory, address + PYTHON_TYPE) == layout->code_type;
}

/* Fills in all but the key. Returns false unless a live code object lies at the address. */
PYTHON_INLINE bool python_read_code(const struct python_layout *layout, __u64 address,
                                    struct python_code *code, python_reader *read, void *memory)
{
    __u64 parts[PYTHON_PARTS];

    if (!python_is_code(layout, address, read, memory))
        return false;
    code->first_line = python_read_short(read, memory, address + layout->code_first_line);
    code->first_traceable =
        layout->code_first_traceable
            ? python_read_short(read, memory, address + layout->code_first_traceable)
            : 0;
    parts[PYTHON_NAME] = read(memory, address + layout->code_parts[PYTHON_NAME]);
    parts[PYTHON_FILE] = read(memory, address + layout->code_parts[PYTHON_FILE]);
    parts[PYTHON_LINES] = read(memory, address + layout->code_parts[PYTHON_LINES]);
    python_locate_part(layout, parts[PYTHON_NAME], PYTHON_NAME, code, read, memory);
    python_locate_part(layout, parts[PYTHON_FILE], PYTHON_FILE, code, read, memory);
    python_locate_part(layout, parts[PYTHON_LINES], PYTHON_LINES, code, read, memory);
    return true;
}

/*
 * How a function's calls are led to the spliced gate. A diversion changes a single byte of one
 * instruction, so no thread has to be stopped, and no moment finds it half done. The other bytes
 * stay, and so they decide where the changed instruction jumps to: its landing. A hook there leads
 * to a stub, which counts the call, does what the instruction did, and jumps back.
 *
 * A jump that is longer than its instruction takes its last bytes from the next ones. A debugger or
 * a uprobe may put a breakpoint on those at any time, so each place that this would lead to is a
 * landing too. The usual stub does those instructions as well: a jump back into the middle of the
 * changed one misleads the processor's branch prediction, at 10 ns for each call.
 *
 * Where no byte would lead to a free address, the recorder has two more ways:
 *
 * - After a system call, libc compares the result with a bound whose lowest byte does not matter.
 *   That byte is changed first, which moves the landing of a jump in the call's place.
 * - A long instruction is replaced by a whole jump, while no thread is running. The kernel would
 * put back only its first byte after a uprobe, so it must be one that no tracer is likely to
 * choose.
 *
 * Addresses are the file's own, unless a comment says otherwise.
 */
#pragma once

#include "arch/prologue.h"

enum diversion_method {
    DIVERT_INSTRUCTION, /* the instruction becomes a jump, which takes both of its ways */
    DIVERT_BRANCH,      /* its target changes, which takes only WAY_BRANCH */
    DIVERT_WIDELY,      /* as the first, but the jump's distance is written too */
    DIVERSION_METHODS,
};

enum {
    DIVERSION_MAX_VARIANTS = 512,
    DIVERSION_MAX_LANDINGS = 8,
    DIVERSION_HOOK_BYTES = 8,
    DIVERSION_BLANK = 0xcc, /* fills the pages of stubs, and traps if it is run */
};

struct diversion {
    const struct prologue_point *point;
    enum diversion_method method;
    uint8_t offset;        /* of the first changed byte, in the instruction */
    uint8_t width;         /* how many change */
    uint64_t bytes;        /* what they become, the first in the lowest bits */
    uint8_t helper_offset; /* of a byte that changes before those, or 0 */
    uint8_t helper_byte;
    uint8_t length; /* of the changed instruction, which may reach into the next ones */
    bool saves_flags;
    bool is_slower; /* for that, or since its stub has to jump back into the changed instruction */
    uint8_t landing_count;
    uint64_t landings[DIVERSION_MAX_LANDINGS]; /* the usual one comes first */
};

/* Fills in each way to divert the point by this method, and returns their number. */
size_t diversion_list(const struct prologue_point *point, enum diversion_method method,
                      struct diversion variants[DIVERSION_MAX_VARIANTS]);

enum {
    STUB_NO_ARGUMENT = -1,
    STUB_THE_SIZE = -2, /* for a stand-in: the size times the count */
};

/* What a stub must know of its function. Arguments count from 0. */
struct stub_call {
    uint8_t action; /* these three are for the gate; see struct spliced_site */
    uint8_t traits;
    uint16_t detail;
    int pointer;
    int size;
    int count;
    bool gives_up_pointer;
    bool always_enters;    /* only the gate can count it */
    bool may_return_early; /* with the block of its stand-in */
    uint64_t stand_in;     /* or 0 */
    int stand_in_arguments[2];
};

/* These are addresses in the process. */
struct stub_setting {
    uint64_t bias;
    uint64_t gate_entry;
    uint64_t gate_state;
    bool is_usual; /* it is for the first landing */
};

/*
 * The stub for `address` in the process. Its length depends on neither the address nor the gate's.
 * It is empty if the function is out of reach from there.
 */
byte_list diversion_write_stub(const struct diversion *diversion, const struct stub_call *call,
                               const struct stub_setting *setting, uint64_t address);

/*
 * A hook is one instruction, so that a later memtrace can lead it to another stub. It is quickest
 * if the stub follows it. It bears a mark of its origin, which is the address of the changed byte,
 * and serves no other. These addresses are in the process.
 */
struct hook {
    uint64_t origin;
    uint64_t landing;
};

/* Returns false if the stub is out of reach. */
bool diversion_write_hook(struct hook hook, uint64_t stub, uint8_t bytes[DIVERSION_HOOK_BYTES]);
/* Returns the address of its stub, or 0 if the bytes are not this hook. */
uint64_t diversion_read_hook(struct hook hook, const uint8_t bytes[DIVERSION_HOOK_BYTES]);

/* Whether a debugger or a uprobe may have put this byte at the start of an instruction. */
bool diversion_is_breakpoint(uint8_t byte);
/* A bit for each byte of the changed instruction on which a breakpoint does the diversion no harm.
 */
unsigned diversion_breakpoint_mask(const struct diversion *diversion);

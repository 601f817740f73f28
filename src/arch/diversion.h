/*
 * How a function's calls are led to the spliced gate. A diversion changes one instruction so that
 * it jumps to its landing. A hook there leads to a stub, which counts the call, does what the
 * instruction did, and jumps back. A change of a single byte needs no thread to be stopped, and no
 * moment finds it half done. A wider one is made while no thread is running.
 *
 * Addresses are the file's own, unless a comment says otherwise.
 */
#pragma once

#include "arch/prologue.h"
#include "base/span.h"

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
};

extern const uint8_t diversion_blank; /* fills the pages of stubs, and traps if it is run */
/*
 * How far away a landing may be that is chosen freely. It is 0 where the code decides the landings,
 * and the others then need not be offered.
 */
extern const uint64_t diversion_reach;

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
                      const address_list *offered_landings,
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

/*
 * If a debugger or a uprobe may have put these bytes at the start of an instruction, returns how
 * many of them, and else 0. The first is in the lowest bits.
 */
size_t diversion_breakpoint_bytes(uint64_t bytes);
/* A bit for each byte of the changed instruction at which a breakpoint does the diversion no harm.
 */
unsigned diversion_breakpoint_mask(const struct diversion *diversion);

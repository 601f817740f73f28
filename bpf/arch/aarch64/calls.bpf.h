/* The arm64 calling convention, as the probes see it. */
#pragma once

#include "arch/aarch64/saved_registers.h"
#include "arch/kernel.bpf.h"
#include "wire/wire.h"

enum {
    FIRST_PRESERVED_REGISTER = 19,
    FRAME_POINTER = 29,
    LINK_REGISTER = 30,
};

/* The register that a stack walk needs, as the caller had it. */
struct caller_frame {
    __u64 fp;
    __u64 is_saved; /* by the function, sooner or later */
};

/* The index must be a constant. */
#define REGISTER_AT(saved, index)                                                                  \
    ({                                                                                             \
        __u64 value_ = (saved)->regs[index];                                                       \
        barrier_var(value_);                                                                       \
        value_;                                                                                    \
    })

static __always_inline __u64 argument_at(struct pt_regs *regs, int index)
{
    return index == 0   ? REGISTER_AT(regs, 0)
           : index == 1 ? REGISTER_AT(regs, 1)
           : index == 2 ? REGISTER_AT(regs, 2)
           : index == 3 ? REGISTER_AT(regs, 3)
           : index == 4 ? REGISTER_AT(regs, 4)
                        : REGISTER_AT(regs, 5);
}

static __always_inline __u64 return_value(struct pt_regs *regs, union wire_cookie cookie)
{
    return REGISTER_AT(regs, 0);
}

/* No exit probe here lies on a branch that may stay in the call. */
static __always_inline bool is_leaving(struct pt_regs *regs, union wire_cookie cookie)
{
    return true;
}

static __always_inline __u64 return_slot(struct pt_regs *regs, union wire_cookie cookie)
{
    return regs->sp + (__u64)cookie.pushed_words * 8 - 8;
}

/* It is 0 at an exit where the function has yet to load it. */
static __always_inline __u64 return_in_register(struct pt_regs *regs, union wire_cookie cookie)
{
    __u64 address = unwind_code_address(REGISTER_AT(regs, LINK_REGISTER));

    return cookie.has_frame ? 0 : address;
}

/* The stack pointer that the kernel notes for a return probe on the call with this slot. */
static __always_inline __u64 return_probe_stack(__u64 slot)
{
    return slot + 8;
}

static __always_inline struct unwind_call call_from(__u64 slot, __u64 return_address,
                                                    struct caller_frame caller)
{
    return (struct unwind_call){slot, return_address, caller.fp, caller.is_saved};
}

/* At an entry probe. */
static __always_inline struct caller_frame caller_frame(struct pt_regs *regs,
                                                        union wire_cookie cookie)
{
    struct caller_frame caller = {REGISTER_AT(regs, FRAME_POINTER),
                                  cookie.saved_registers & SAVED_SOMETIME};

    if (cookie.saved_registers & SAVED_IN_RECORD)
        read_user_word(caller.fp, &caller.fp);
    return caller;
}

static __always_inline __u64 probe_address(struct pt_regs *regs)
{
    return regs->pc;
}

/* A cursor in the caller of the function that has this slot. */
static __always_inline struct unwind_cursor cursor_in_caller(__u64 slot, __u64 return_address,
                                                             struct caller_frame caller)
{
    return unwind_cursor_at((struct unwind_position){return_address - 1, slot + 8, caller.fp, 0});
}

/* At an entry probe. */
static __always_inline void copy_caller(struct wire_milestone_call *record, struct pt_regs *regs,
                                        union wire_cookie cookie)
{
    record->caller =
        (struct unwind_position){return_in_register(regs, cookie) - 1,
                                 return_slot(regs, cookie) + 8, caller_frame(regs, cookie).fp, 0};
    record->kept[0] = record->caller.fp;
    bpf_probe_read_kernel(&record->kept[1], sizeof(record->kept) - sizeof(record->kept[0]),
                          (__u64 *)regs + FIRST_PRESERVED_REGISTER);
    bpf_probe_read_kernel(record->arguments, sizeof(record->arguments), regs);
}

/* Whose code a frame is, judged by its function, source file and module. */
#pragma once

#include "profile/profile.h"

/* In rising order of how much a frame tells about an allocation. */
enum ownership {
    OWNER_WRAPPER, /* only passes an allocation on: xmalloc, operator new */
    OWNER_RUNTIME, /* libc, the loader, a language's standard library */
    OWNER_PACKAGE, /* installed with the system, or a dependency */
    OWNER_USER,
};

/* `name` is the short name, or NULL. `extra_wrappers` holds shell patterns. */
enum ownership frame_ownership(const struct profile_frame *frame, const char *name,
                               const string_list *extra_wrappers);
/* A quick test that needs no name. */
bool frame_may_be_users(const struct profile_frame *frame);
/* An entry point of Rust's global allocator, or a method of its trait GlobalAlloc. */
bool frame_is_rust_allocator(const struct profile_frame *frame);

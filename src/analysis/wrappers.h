/* Whose code a frame is, judged by its function, source file and module. */
#pragma once

#include "analysis/ownership.h"
#include "profile/profile.h"

/* `name` is the short name, or NULL. `extra_wrappers` holds shell patterns. */
enum ownership frame_ownership(const struct profile_frame *frame, const char *name,
                               const string_list *extra_wrappers);
/* A quick test that needs no name. */
bool frame_may_be_users(const struct profile_frame *frame);
/*
 * Whether it maps a garbage-collected heap. Its caller has only happened to find that heap full,
 * and is not to blame. `name` is the short name, or NULL.
 */
bool function_maps_for_collector(const char *name);
/* An entry point of Rust's global allocator, or a method of its trait GlobalAlloc. */
bool frame_is_rust_allocator(const struct profile_frame *frame);

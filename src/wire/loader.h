/* The stable heads of the dynamic loader's struct r_debug_extended and struct link_map. */
#pragma once

#include <linux/types.h>

enum {
    LOADER_MAX_LIBRARIES = 8192 /* that are listed at one change */
};

struct loader_debug {
    __s32 version;
    __u64 first_library;
    __u64 hook;
    __s32 state; /* 0 when the list is consistent */
    __u64 base;
    __u64 next_namespace; /* from version 2 on */
};

struct loader_library {
    __u64 bias;
    __u64 path;
    __u64 dynamic_address;
    __u64 next;
};

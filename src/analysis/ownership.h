/* Whose code a frame is. */
#pragma once

/* In rising order of how much a frame tells about an allocation. */
enum ownership {
    OWNER_WRAPPER, /* only passes an allocation on: xmalloc, operator new */
    OWNER_RUNTIME, /* libc, the loader, a language's standard library */
    OWNER_PACKAGE, /* installed with the system, or a dependency */
    OWNER_USER,
};

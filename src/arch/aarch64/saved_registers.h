/* The bits of `saved_registers` at an entry probe. BPF includes this header too. */
#pragma once

enum {
    SAVED_IN_RECORD = 1, /* the caller's x29 lies where x29 points */
    SAVED_SOMETIME = 2,  /* the function makes a record, if only further on */
};

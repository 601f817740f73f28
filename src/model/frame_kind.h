/* What sort of code a frame of a stack is in. */
#pragma once

enum frame_kind {
    FRAME_NATIVE,    /* machine code from a file */
    FRAME_GENERATED, /* machine code that a runtime has made for itself */
    FRAME_PYTHON,
    FRAME_KIND_COUNT,
};

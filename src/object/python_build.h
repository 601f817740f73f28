#pragma once
#include "object/object.h"
enum python_role {
    PYTHON_ELSEWHERE,
};
static inline enum python_role python_build_frame_role(struct object *object, uint64_t address)
{
    (void)object, (void)address;
    return PYTHON_ELSEWHERE;
}

#include "base/shortage.h"

#include <errno.h>

static _Thread_local unsigned count;
static _Atomic bool has_occurred;

int shortage_check(int descriptor)
{
    if (descriptor < 0 && (errno == EMFILE || errno == ENFILE)) {
        count++;
        has_occurred = true;
    }
    return descriptor;
}

unsigned shortage_count(void)
{
    return count;
}

bool shortage_has_occurred(void)
{
    return has_occurred;
}

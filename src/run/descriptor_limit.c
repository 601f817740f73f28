#include "run/descriptor_limit.h"

struct rlimit descriptor_limit_raise(void)
{
    struct rlimit before;

    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){before.rlim_max, before.rlim_max});
    return before;
}

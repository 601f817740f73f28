#include "control/holds.h"

static bool take(struct holds *holds __attribute__((unused)), uint32_t tid __attribute__((unused)),
                 int signal __attribute__((unused)))
{
    return false;
}

static uint32_t find(struct holds *holds __attribute__((unused)),
                     int signal __attribute__((unused)))
{
    return 0;
}

static void forbid_sigstop(struct holds *holds __attribute__((unused)))
{
}

struct holds holds_none = {take, find, forbid_sigstop};

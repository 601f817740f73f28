#include "base/capabilities.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t capabilities_set_effective(uint64_t wanted)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct halves[2] = {0};

    syscall(SYS_capget, &header, halves);

    uint64_t before = (uint64_t)halves[1].effective << 32 | halves[0].effective;

    halves[0].effective = (uint32_t)wanted;
    halves[1].effective = (uint32_t)(wanted >> 32);
    syscall(SYS_capset, &header, halves);
    return before;
}

void capabilities_withhold(void)
{
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
}

/* How much more memory memtrace could use, as the machine and its cgroup are now. */
#pragma once

#include <stdint.h>

uint64_t free_memory_bytes(void);

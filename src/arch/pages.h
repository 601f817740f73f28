/* The size of a page on this machine, which some processors leave to the kernel. */
#pragma once

#include <stdint.h>
#include <unistd.h>

#include "arch/arch.h"

static inline uint64_t arch_page_bytes(void)
{
    return ARCH_MIN_PAGE_BYTES == ARCH_MAX_PAGE_BYTES ? ARCH_MIN_PAGE_BYTES
                                                      : (uint64_t)getpagesize();
}

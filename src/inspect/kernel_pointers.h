/* Finds in /proc the pointers that a live process has left with the kernel. */
#pragma once

#include "inspect/image.h"

/* Adds those that can be read. If the kernel may have others, sets `unread` to what holds them. */
void kernel_pointers_list(uint32_t tid, kernel_pointers *pointers, const char **unread);

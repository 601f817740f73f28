/* Where a file's functions lie, by its call frame information. */
#pragma once

#include "object/elf_file.h"

/* Both lists are merged. */
struct function_extents {
    span_list all;
    span_list with_handlers; /* an exception may lead to code of theirs that no jump does */
};

struct function_extents function_extents_read(Elf *elf);
void function_extents_free(struct function_extents *extents);

/* Where an object defines the symbols that a caller asks for. It starts zeroed. */
#pragma once

#include <gelf.h>

#include "base/interner.h"
#include "object/object.h"

struct definitions {
    struct interner names;
    VECTOR(GElf_Sym) symbols;
};

/* A name is `prefix`, which may be NULL, and `name` joined. A NULL name is never defined. */
void definitions_want(struct definitions *definitions, const char *prefix, const char *name);
void definitions_read(struct definitions *definitions, Elf *elf);
void definitions_drop(struct definitions *definitions, struct span addresses);
/* `start` is 0 if it is not defined. */
struct span definitions_find(const struct definitions *definitions, const char *prefix,
                             const char *name);
/* Whether it is defined, and not only for its own file. */
bool definitions_is_public(const struct definitions *definitions, const char *name);
/* The wanted symbol that starts at `address`, or else an empty range there. */
struct span definitions_at(const struct definitions *definitions, uint64_t address);
void definitions_free(struct definitions *definitions);

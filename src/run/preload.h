/* Puts the gate into a launched command's environment. */
#pragma once

#include "base/error.h"
#include "base/user.h"
#include "base/vector.h"
#include "wire/gate.h"

/* Beside the executable, or where `make install` puts it. NULL if it is in neither place. */
char *preload_find_gate(void);

/* Adds NAME=VALUE for each. It fails without a gate that `user`, who may be NULL, can load. */
bool preload_add_variables(string_list *variables, const struct user *user, struct error *error);

/* Puts the gate into a launched command's environment. */
#pragma once

#include "base/user.h"
#include "base/vector.h"
#include "wire/gate.h"

/* Beside the executable, or where `make install` puts it. NULL if it is in neither place. */
char *preload_find_gate(void);

/*
 * The variables to set, as NAME=VALUE. Without a gate that `user` can load there are none, and the
 * reason is printed. `user` may be NULL.
 */
string_list preload_variables(const struct user *user);

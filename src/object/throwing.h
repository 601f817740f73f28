/* Follows a function's calls through its object, to prove that no exception can leave it. */
#pragma once

#include "object/object.h"

/* True wherever that proof fails, as at a call through a pointer. */
bool throwing_is_possible(struct object *object, struct span function);

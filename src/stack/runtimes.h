/* Which language's runtime a process has, judged by the files that it has loaded. */
#pragma once

#include "model/resident.h"
#include "stack/code_map.h"

enum runtime runtime_of_object(const struct object *object);
/* The first that one of its objects has. */
enum runtime runtime_of_process(const struct code_map *code);

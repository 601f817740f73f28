#include "analysis/python_code.h"

#include "base/text.h"

static bool is_in_package(const char *path)
{
    return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/");
}

static bool is_in_standard_library(const char *path)
{
    return strstr(path, "/python3") &&
           text_matches("*/lib?(64)/python3?(.)+([0-9])?(t|d|.zip)/*", path);
}

static bool is_interpreter(const char *path)
{
    const char *name = path_basename(path);

    return strstr(name, "python") && text_matches("?(lib)python*([0-9.])*([dmt])?(.so*)", name);
}

bool python_code_is_installed(const struct profile_frame *frame)
{
    const char *path = frame->module;

    return path && (is_in_package(path) || is_in_standard_library(path) || is_interpreter(path));
}

enum ownership python_code_ownership(const struct profile_frame *frame)
{
    const char *path = frame->kind == FRAME_PYTHON ? frame->file : frame->module;

    if (!path)
        return OWNER_RUNTIME;
    if (is_in_package(path))
        return OWNER_PACKAGE;
    if (frame->kind != FRAME_PYTHON || is_in_standard_library(path) ||
        text_starts_with(path, "<frozen "))
        return OWNER_RUNTIME;
    /* Libraries make code from strings, and pip makes the scripts that start installed programs. */
    return strcmp(path, "<string>") == 0 || text_matches("*/?(s)bin/+([!./])", path) ? OWNER_PACKAGE
                                                                                     : OWNER_USER;
}

bool python_code_may_reuse(const struct profile_site *site)
{
    const char *type = site->labels.of[LABEL_TYPE];

    return site->is_of_objects && type && text_matches("@(dict|list|tuple|float)", type);
}

#include "object/split_units.h"

#include <dwarf.h>
#include <limits.h>

#include "base/text.h"
#include "object/dwarf_file.h"

struct request {
    struct split_units *units;
    struct split_unit_key key;
    bool has_tried_package;
    struct debug_access *access;
    char *package_refusal;
    char *rejected; /* the path of a .dwo file that libdw has got */
};

static void seek_package(struct split_units *units)
{
    struct debug_access *access = &units->search->access;
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int file = debug_search_package(units->search, units->skeleton_descriptor, &path);

    if (file >= 0) {
        free(debug_access_take_refusal(access));
        units->package = dwarf_package_open(access, path, file);
    }
    units->package_refusal = debug_access_take_refusal(access);
    units->has_sought_package = true;
}

static int supply_from_package(struct request *request)
{
    struct split_units *units = request->units;

    request->has_tried_package = true;
    if (!units->has_sought_package)
        seek_package(units);

    int unit =
        units->package ? dwarf_package_extract(units->package, request->access, &request->key) : -1;
    request->package_refusal =
        debug_access_take_refusal(request->access) ?: string_copy(units->package_refusal);
    return unit;
}

/* libdw asks at up to two paths, until it gets a unit with the skeleton's id. */
static int supply(void *context, const char *path)
{
    struct request *request = context;

    /* A newer libdw asks for the whole package first. */
    if (text_ends_with(path, ".dwp"))
        return -1;

    int file = request->has_tried_package ? -1 : supply_from_package(request);
    if (file >= 0)
        return file;
    file = dwarf_file_copy(request->access, path);
    if (file >= 0 && !request->rejected)
        request->rejected = string_copy(path);
    return file;
}

/* The access keeps the first reason that it is given, which may be that of a refused .dwo file. */
static void explain(const struct request *request, Dwarf_Die *skeleton)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute)
                             ?: dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
    const char *module = path_basename(request->units->search->object->path);

    if (request->package_refusal)
        debug_access_explain(request->access, "%s", request->package_refusal);
    if (request->rejected)
        debug_access_explain(request->access,
                             "%s does not match; put back the one of this build of %s",
                             request->rejected, module);
    debug_access_explain(request->access, "%.*s was not found; put it back, or %s.dwp beside %s",
                         PATH_MAX, name ?: "a .dwo file", module, module);
}

Dwarf_Die split_units_complete(struct split_units *units, Dwarf_Die *root)
{
    struct request request = {.units = units, .access = &units->search->access};
    Dwarf_Die split;
    uint8_t type;

    if (dwarf_cu_info(root->cu, &request.key.version, &type, NULL, NULL, &request.key.id, NULL,
                      &request.key.offset_size) != 0 ||
        type != DW_UT_skeleton)
        return *root;

    bool found = dwarf_file_find_split(root, &split, supply, &request);
    if (found)
        free(debug_access_take_refusal(request.access));
    else
        explain(&request, root);
    free(request.package_refusal);
    free(request.rejected);
    return found ? split : *root;
}

void split_units_free(struct split_units *units)
{
    dwarf_package_close(units->package);
    free(units->package_refusal);
}

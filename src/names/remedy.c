#include "names/remedy.h"

#include <fcntl.h>

#include "base/text.h"
#include "names/dpkg.h"
#include "object/debug_file.h"
#include "object/elf_allowance.h"
#include "object/elf_file.h"
#include "object/provenance.h"
#include "object/symbol_table.h"

static bool has_lines(const struct profile *profile, const struct profile_frame *bare)
{
    VECTOR_FOR_EACH(frame, &profile->frames) {
        if (frame->line && frame->module == bare->module && frame->build_id == bare->build_id)
            return true;
    }
    return false;
}

static bool has_symbol_at(int descriptor, uint64_t address)
{
    Elf *elf = elf_file_open(descriptor);
    struct symbol_table symbols = {0};

    symbol_table_read(&symbols, elf, NULL);

    bool is_named = symbol_table_find(&symbols, address) != NULL;
    symbol_table_free(&symbols);
    elf_end(elf);
    return is_named;
}

/* The view of a process that has the module in the stack of a site, or else of the first one. */
static const struct file_view *view_of(const struct profile *profile, const char *module)
{
    VECTOR_FOR_EACH(process, &profile->processes) {
        VECTOR_FOR_EACH(site, &process->sites) {
            for (size_t depth = 0; depth < site->stack.depth; depth++) {
                if (profile_frame_at(profile, &site->stack, depth)->module == module)
                    return process->facts.files;
            }
        }
    }
    return profile->processes.count ? profile->processes.items[0].facts.files : NULL;
}

/* dpkg knows this machine's files and not a container's. The rights are still the target's. */
static int open_here(const struct file_view *target, const char *path)
{
    if (!target)
        return -1;

    AUTO_CLOSE int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct file_view here = {
        .root = root, .uid = target->uid, .gid = target->gid, .groups = target->groups};
    return file_view_open(&here, path, ELF_MAX_BYTES);
}

static struct remedy find_package(const struct profile *profile, const struct profile_frame *frame)
{
    const struct file_view *target = view_of(profile, frame->module);
    AUTO_CLOSE int here = open_here(target, frame->module);
    struct provenance provenance = {0};
    struct dpkg_package owner;

    if (!provenance_read(here, frame->build_id, &provenance)) {
        AUTO_CLOSE int there = file_view_open(target, frame->module, ELF_MAX_BYTES);

        provenance_read(there, frame->build_id, &provenance);
        return (struct remedy){.kind = REMEDY_FILE, .origin = provenance.package};
    }

    AUTO_FREE char *path = file_view_path_of(NULL, here);
    if (!provenance.has_debug_package || !path || !dpkg_find_owner(path, &owner))
        return (struct remedy){.kind = REMEDY_FILE, .origin = provenance.package};

    AUTO_FREE char *name = dpkg_debug_name(&owner);
    struct remedy remedy = {.kind = REMEDY_PACKAGE,
                            .debug_package = string_format("%s=%s", name, owner.version),
                            .is_dbgsym = text_ends_with(name, "-dbgsym")};
    dpkg_package_free(&owner);
    free(provenance.package);
    return remedy;
}

struct remedy remedy_find(const struct profile *profile, const struct profile_frame *frame,
                          const struct name_sources *sources)
{
    if (has_lines(profile, frame))
        return (struct remedy){.kind = REMEDY_NONE};
    if (!build_id_is_valid(frame->build_id))
        return (struct remedy){.kind = REMEDY_RETRACE};

    AUTO_CLOSE int at_hand = debug_file_open_by_id(
        &(struct debug_sources){.folders = sources->opened.folders}, frame->build_id);
    if (at_hand < 0)
        return find_package(profile, frame);
    return (struct remedy){.kind = has_symbol_at(at_hand, frame->offset) ? REMEDY_INSTALLED
                                                                         : REMEDY_NONE};
}

void remedy_free(struct remedy *remedy)
{
    free(remedy->debug_package);
    free(remedy->origin);
}

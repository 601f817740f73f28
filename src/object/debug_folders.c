#include "object/debug_folders.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/file_view.h"
#include "base/interner.h"
#include "base/units.h"
#include "object/debug_supplement.h"
#include "object/elf_allowance.h"
#include "object/elf_file.h"

static const char tree_name[] = ".build-id";

struct known_file {
    char *path;
    enum debug_content content;
};

struct debug_folders {
    struct interner ids;
    VECTOR(struct known_file) files; /* the best one for each of `ids` */
    string_list trees;               /* .build-id folders, where a file's name tells its id */
    string_list warnings;
};

/* The search below one of the user's folders. */
struct walk {
    struct debug_folders *folders;
    string_list queue;
    size_t entries;
    size_t unreadable;
};

/* What a file says of itself. Either id may be NULL. */
struct identity {
    char *build_id;
    char *checksum;
    enum debug_content content;
};

static struct identity identify(int descriptor)
{
    Elf *elf = elf_file_open(descriptor);

    if (!elf)
        return (struct identity){0};

    struct identity identity = {elf_file_build_id(elf), debug_supplement_own_id(elf),
                                DEBUG_CONTENT_NONE};
    /* A supplementary file may have nothing but strings. */
    if (elf_file_section(elf, ".debug_info") || elf_file_section(elf, ".zdebug_info") ||
        elf_file_section(elf, ".debug_str"))
        identity.content = DEBUG_CONTENT_DWARF;
    else if (elf_file_section(elf, ".symtab") || elf_file_section(elf, ".gnu_debugdata"))
        identity.content = DEBUG_CONTENT_SYMBOLS;
    elf_end(elf);
    return identity;
}

static void identity_free(struct identity *identity)
{
    free(identity->build_id);
    free(identity->checksum);
}

static void remember(struct debug_folders *folders, const char *id, const char *path,
                     enum debug_content content)
{
    if (!id)
        return;

    uint32_t index = interner_add(&folders->ids, id, strlen(id));
    if (index == folders->files.count)
        vector_push(&folders->files, (struct known_file){0});

    struct known_file *known = &folders->files.items[index];
    if (known->path && known->content >= content)
        return;
    free(known->path);
    *known = (struct known_file){string_copy(path), content};
}

static void visit_file(struct walk *walk, const char *path)
{
    AUTO_CLOSE int descriptor = file_open_own(path);

    walk->unreadable += descriptor < 0 && errno == EACCES;

    struct identity identity = identify(descriptor);
    remember(walk->folders, identity.build_id, path, identity.content);
    remember(walk->folders, identity.checksum, path, identity.content);
    identity_free(&identity);
}

static void add_tree(struct debug_folders *folders, const char *parent)
{
    AUTO_FREE char *path = string_format("%s/%s", parent, tree_name);
    struct stat status;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        string_list_add_once(&folders->trees, path);
}

/* A link is followed to a file but not to a folder, so the walk stays inside and has no circles. */
static void visit_entry(struct walk *walk, const char *parent, const struct dirent *entry)
{
    AUTO_FREE char *path = string_format("%s/%s", parent, entry->d_name);
    struct stat status;

    if (strcmp(entry->d_name, tree_name) == 0)
        add_tree(walk->folders, parent);
    else if (entry->d_type == DT_DIR ||
             (entry->d_type == DT_UNKNOWN && lstat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        vector_push(&walk->queue, string_copy(path));
    else
        visit_file(walk, path);
}

/* Fails with errno. */
static bool visit_folder(struct walk *walk, const char *path)
{
    DIR *listing = opendir(path);

    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (++walk->entries > DEBUG_FOLDER_MAX_ENTRIES)
            break;
        visit_entry(walk, path, entry);
    }
    closedir(listing);
    return true;
}

/* It goes level by level, so that the limit costs the files that lie deepest. */
static bool search(struct debug_folders *folders, const char *top, struct error *error)
{
    AUTO_FREE char *unpacked = string_format("%s/usr/lib/debug", top);
    struct walk walk = {.folders = folders};

    if (!visit_folder(&walk, top))
        return error_set(error, "cannot search '%s': %s; give a folder that has debug files", top,
                         strerror(errno));
    for (size_t i = 0; i < walk.queue.count && walk.entries <= DEBUG_FOLDER_MAX_ENTRIES; i++)
        walk.unreadable += !visit_folder(&walk, walk.queue.items[i]);
    string_list_free(&walk.queue);

    /* These two count even if the walk has not come to them. */
    add_tree(folders, top);
    add_tree(folders, unpacked);
    if (walk.entries > DEBUG_FOLDER_MAX_ENTRIES)
        vector_push(&folders->warnings,
                    string_format("the search of %s stopped after %s files and folders; give a "
                                  "folder further down",
                                  top, format_count(DEBUG_FOLDER_MAX_ENTRIES).text));
    if (walk.unreadable)
        vector_push(&folders->warnings,
                    string_format("%s of the files and folders in %s could not be read; check "
                                  "their permissions",
                                  format_count(walk.unreadable).text, top));
    return true;
}

struct debug_folders *debug_folders_search(const string_list *paths, struct progress *progress,
                                           struct error *error)
{
    struct debug_folders *folders = memory_zeroed(1, sizeof(*folders));
    bool has_worked = true;

    progress_begin(progress, "searching for debug files", 0);
    for (size_t i = 0; has_worked && i < paths->count; i++)
        has_worked = search(folders, paths->items[i], error);
    progress_end(progress);
    if (has_worked)
        return folders;
    debug_folders_destroy(folders);
    return NULL;
}

void debug_folders_destroy(struct debug_folders *folders)
{
    if (!folders)
        return;
    VECTOR_FOR_EACH(file, &folders->files)
        free(file->path);
    vector_free(&folders->files);
    interner_free(&folders->ids);
    string_list_free(&folders->trees);
    string_list_free(&folders->warnings);
    free(folders);
}

const string_list *debug_folders_warnings(const struct debug_folders *folders)
{
    return &folders->warnings;
}

struct choice {
    const char *id;
    int descriptor;
    enum debug_content content; /* of that file, or the least that will do while there is none */
};

/* A name in a tree proves nothing, and any file may have been replaced since the search. */
static void consider(struct choice *choice, const char *path)
{
    int descriptor = file_open_own(path);
    struct identity identity = identify(descriptor);
    bool has_id = strcmp(identity.build_id ?: "", choice->id) == 0 ||
                  strcmp(identity.checksum ?: "", choice->id) == 0;
    bool is_better = choice->descriptor < 0 ? identity.content >= choice->content
                                            : identity.content > choice->content;

    identity_free(&identity);
    if (!has_id || !is_better || !elf_allowance_covers(descriptor)) {
        cleanup_descriptor(&descriptor);
        return;
    }
    cleanup_descriptor(&choice->descriptor);
    choice->descriptor = descriptor;
    choice->content = identity.content;
}

int debug_folders_open(const struct debug_folders *folders, const char *id,
                       enum debug_content least)
{
    /* Fedora's trees also link to the module itself, without the ending. */
    static const char *const endings[] = {".debug", ""};
    struct choice choice = {id, -1, least};

    if (!folders || !build_id_is_valid(id))
        return -1;

    uint32_t index = interner_find(&folders->ids, id, strlen(id));
    if (index != INTERNER_ABSENT)
        consider(&choice, folders->files.items[index].path);
    VECTOR_FOR_EACH(tree, &folders->trees) {
        for (size_t i = 0; i < ARRAY_LENGTH(endings); i++) {
            AUTO_FREE char *path = string_format("%s/%.2s/%s%s", *tree, id, id + 2, endings[i]);

            consider(&choice, path);
        }
    }
    return choice.descriptor;
}

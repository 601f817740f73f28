#include "names/dpkg.h"

#include <ctype.h>
#include <glob.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/vector.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static char *database_path(const char *name)
{
    return string_format("%s/%s", secure_getenv("DPKG_ADMINDIR") ?: "/var/lib/dpkg", name);
}

/* Gives the line without its newline, or NULL at the end. */
static const char *next_line(FILE *file, char **line, size_t *size)
{
    ssize_t length = file ? getline(line, size, file) : -1;

    if (length <= 0)
        return NULL;
    if ((*line)[length - 1] == '\n')
        (*line)[length - 1] = '\0';
    return *line;
}

/* Where /lib and /bin are links into /usr, a package may list its file by either path. */
static const char *other_path(const char *path)
{
    const char *outside = text_starts_with(path, "/usr/") ? path + strlen("/usr") : path;
    struct stat one;
    struct stat other;

    return stat(path, &one) == 0 && stat(outside, &other) == 0 && one.st_dev == other.st_dev &&
                   one.st_ino == other.st_ino
               ? outside
               : path;
}

static bool lists(const char *list, const char *path, const char *alias)
{
    AUTO_FCLOSE FILE *file = fopen(list, "re");
    AUTO_FREE char *line = NULL;
    size_t size = 0;

    while (next_line(file, &line, &size)) {
        if (strcmp(line, path) == 0 || strcmp(line, alias) == 0)
            return true;
    }
    return false;
}

/* "NAME" or "NAME:ARCHITECTURE", or NULL. */
static char *find_lister(const char *path, const char *alias)
{
    enum {
        LIKENESS = 4
    };
    AUTO_FREE char *pattern = database_path("info/*.list");
    char *found = NULL;
    glob_t all;

    if (glob(pattern, GLOB_NOSORT, NULL, &all) != 0)
        return NULL;
    /* Most packages begin like their files, so the first round spares reading the other lists. */
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; !found && i < all.gl_pathc; i++) {
            const char *name = path_basename(all.gl_pathv[i]);
            bool is_alike = strncmp(name, path_basename(path), LIKENESS) == 0;

            if (is_alike == (round == 0) && lists(all.gl_pathv[i], path, alias))
                found = string_format("%.*s", (int)(strlen(name) - strlen(".list")), name);
        }
    }
    globfree(&all);
    return found;
}

static const char *field(const char *line, const char *label)
{
    return text_starts_with(line, label) ? line + strlen(label) : NULL;
}

/* dpkg writes a package's fields in a fixed order, with the version after the other two. */
static char *find_version(const char *name, const char *architecture)
{
    AUTO_FREE char *status = database_path("status");
    AUTO_FCLOSE FILE *file = fopen(status, "re");
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    bool is_wanted = false;

    while (next_line(file, &line, &size)) {
        const char *value;

        if ((value = field(line, "Package: ")))
            is_wanted = strcmp(value, name) == 0;
        else if (is_wanted && architecture && (value = field(line, "Architecture: ")))
            is_wanted = strcmp(value, architecture) == 0;
        else if (is_wanted && (value = field(line, "Version: ")))
            return string_copy(value);
    }
    return NULL;
}

static bool is_word_of(const char *text, const char *characters)
{
    return text && isalnum((unsigned char)*text) && !text[strspn(text, characters)];
}

bool dpkg_find_owner(const char *path, struct dpkg_package *package)
{
    AUTO_FREE char *diversions = database_path("diversions");
    const char *alias = other_path(path);

    /* The file at a diverted path is not that of the package which lists it. */
    char *name = lists(diversions, path, alias) ? NULL : find_lister(path, alias);
    char *architecture = name;

    if (!name)
        return false;
    strsep(&architecture, ":");
    *package = (struct dpkg_package){name, find_version(name, architecture)};
    if (is_word_of(package->name, LETTERS_AND_DIGITS "+-.") &&
        is_word_of(package->version, LETTERS_AND_DIGITS "+-.:~"))
        return true;
    dpkg_package_free(package);
    return false;
}

char *dpkg_debug_name(const struct dpkg_package *package)
{
    const char *name = package->name;
    const char *stem = text_starts_with(name, "lib") ? name + strlen("lib") : name;

    if (text_matches("@(libc6|libdb5.3|libpcre3|liblua5.+([0-9])-0)", name))
        return string_format("%s-dbg", name);
    if (text_matches("python3.+([0-9])?(-minimal|-stdlib)", stem))
        return string_format("%.*s-dbg", (int)strcspn(stem, "-"), stem);
    return string_format("%s-dbgsym", name);
}

void dpkg_package_free(struct dpkg_package *package)
{
    free(package->name);
    free(package->version);
    *package = (struct dpkg_package){0};
}

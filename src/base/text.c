#include "base/text.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/vector.h"

size_t text_decode(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < smallest[length] || *character > 0x10ffff || surrogate ? 0 : length;
}

bool text_matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

bool text_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *text_printable(const char *text)
{
    VECTOR(char) result = {0};

    while (*text) {
        uint32_t character;
        size_t length = text_decode(text, &character);

        if (length && !text_is_control(character)) {
            vector_append(&result, text, length);
            text += length;
        } else {
            char escape[5];

            snprintf(escape, sizeof(escape), "\\x%02x", (unsigned char)*text++);
            vector_append(&result, escape, 4);
        }
    }
    vector_push(&result, '\0');
    return result.items;
}

void text_print(FILE *out, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);

    fputs(printable, out);
}

size_t text_length(const char *text)
{
    size_t length = 0;

    for (; *text; text++)
        length += ((unsigned char)*text & 0xc0) != 0x80;
    return length;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);

    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

bool path_is_library(const char *path)
{
    return strstr(path_basename(path), ".so") != NULL;
}

bool path_is_of_system(const char *path)
{
    return text_matches("?(/usr?(/local))/@(bin|sbin|lib|lib64|libexec|share|go)/*", path) ||
           text_matches("/@(nix/store|snap)/*", path) ||
           text_matches("*/?(.)@(rustup/toolchains|cargo/bin|pyenv/versions)/*", path);
}

const char *path_below(const char *folder, const char *path)
{
    size_t length = strlen(folder) - text_ends_with(folder, "/");

    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

char *path_from(const char *folder, const char *path)
{
    AUTO_FREE char *common = string_copy(folder);
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    for (char *slash; !path_below(common, path) && (slash = strrchr(common, '/')); *slash = '\0')
        fputs("../", out);
    fputs(path_below(common, path) ?: path, out);
    return text_buffer_close(&buffer);
}

char *path_absolute(const char *path)
{
    AUTO_FREE char *here = *path == '/' ? NULL : getcwd(NULL, 0);

    return here ? string_format("%s/%s", here[1] ? here : "", path) : string_copy(path);
}

char *path_without_dots(const char *path)
{
    char *plain = string_copy(path);

    for (char *dots; (dots = strstr(plain, "/../"));) {
        char *before = memrchr(plain, '/', (size_t)(dots - plain));

        if (!before || text_starts_with(before, "/../"))
            break;
        memmove(before, dots + 3, strlen(dots + 3) + 1);
    }
    return plain;
}

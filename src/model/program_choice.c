#include "model/program_choice.h"

#include "base/text.h"

static bool matches_from(const char *pattern, const char *path, const char *folder)
{
    if (!folder)
        return false;

    AUTO_FREE char *relative = path_from(folder, path);
    AUTO_FREE char *dotted = string_format("./%s", relative);

    return text_matches(pattern, relative) ||
           (!text_starts_with(relative, "../") && text_matches(pattern, dotted));
}

static bool matches_path(const char *pattern, const char *path, const struct program_names *names)
{
    return path && (text_matches(pattern, path_basename(path)) ||
                    (path[0] == '/' && (text_matches(pattern, path) ||
                                        matches_from(pattern, path, names->folders[0]) ||
                                        matches_from(pattern, path, names->folders[1]))));
}

bool program_matches(const char *pattern, const struct program_names *names)
{
    AUTO_FREE char *whole = string_format("%s%s", pattern, text_ends_with(pattern, "/") ? "*" : "");

    return matches_path(whole, names->executable, names) ||
           matches_path(whole, names->started_as, names);
}

static bool matches_any(const string_list *patterns, const struct program_names *names)
{
    VECTOR_FOR_EACH(pattern, patterns) {
        if (program_matches(*pattern, names))
            return true;
    }
    return false;
}

bool program_choice_takes(const struct program_choice *choice, const struct program_names *names)
{
    return (!choice->only.count || matches_any(&choice->only, names)) &&
           !matches_any(&choice->skip, names);
}

void program_choice_free(struct program_choice *choice)
{
    string_list_free(&choice->only);
    string_list_free(&choice->skip);
}

#include "report/formats.h"

#include "base/text.h"
#include "dump/dump.h"
#include "report/folded.h"
#include "report/html.h"
#include "report/html_diff.h"
#include "report/json_diff.h"
#include "report/massif.h"
#include "report/pprof.h"
#include "report/text_diff.h"
#include "report/text_report.h"

static void json_write(FILE *out, const struct profile *profile,
                       const struct text_options *options __attribute__((unused)))
{
    dump_write(out, profile);
}

static const struct format formats[] = {
    {"text", {".txt"}, text_report_write, .write_diff = text_write_diff},
    {"json", {".json"}, json_write, .write_diff = json_write_diff},
    {"html", {".html", ".htm"}, html_write, .write_diff = html_write_diff},
    {"pprof", {".pprof", ".pb", ".prof"}, pprof_write, .is_compressed = true, .is_bare = true},
    {"folded", {".folded"}, folded_write, folded_write_diff, .is_bare = true},
    {"massif", {".massif"}, massif_write, .is_bare = true, .has_one_process = true},
};

const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (strcasecmp(formats[i].name, name) == 0)
            return &formats[i];
    }
    return NULL;
}

const struct format *format_for_path(const char *path)
{
    AUTO_FREE char *plain = string_copy(path);

    if (text_ends_with(plain, ".gz"))
        plain[strlen(plain) - strlen(".gz")] = '\0';
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        for (const char *const *ending = formats[i].endings; *ending; ending++) {
            if (text_ends_with(plain, *ending))
                return &formats[i];
        }
    }
    return &formats[0];
}

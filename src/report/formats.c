#include "report/formats.h"

#include <ctype.h>

#include "base/text.h"
#include "dump/dump.h"
#include "report/folded.h"
#include "report/html.h"
#include "report/html_diff.h"
#include "report/json_diff.h"
#include "report/junit.h"
#include "report/massif.h"
#include "report/pprof.h"
#include "report/sarif.h"
#include "report/suppression_file.h"
#include "report/text_diff.h"
#include "report/text_report.h"

static void json_write(FILE *out, const struct profile *profile,
                       const struct text_options *options __attribute__((unused)))
{
    dump_write(out, profile);
}

static const struct format formats[] = {
    {"text",
     {".txt", ".text", ".log", ".out", ".err", ".md", ".diff", ".report"},
     text_report_write,
     .write_diff = text_write_diff},
    {"json", {".json"}, json_write, .write_diff = json_write_diff},
    {"html", {".html", ".htm"}, html_write, .write_diff = html_write_diff},
    {"pprof", {".pprof", ".pb", ".prof"}, pprof_write, .is_compressed = true, .is_bare = true},
    {"folded", {".folded"}, folded_write, folded_write_diff, .is_bare = true},
    {"massif", {".massif"}, massif_write, .is_bare = true, .has_one_process = true},
    {"sarif", {".sarif", ".sarif.json"}, sarif_write, .write_diff = NULL},
    {"junit", {".xml"}, junit_write, .write_diff = NULL},
    {"suppressions", {".supp"}, suppression_file_write, .is_bare = true},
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
    for (char *letter = plain; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    /* From the last, so that .sarif.json comes before .json. */
    for (size_t i = ARRAY_LENGTH(formats); i-- > 0;) {
        for (const char *const *ending = formats[i].endings; *ending; ending++) {
            if (text_ends_with(plain, *ending))
                return &formats[i];
        }
    }

    /* A number, as of a process or a day, is no ending. */
    const char *dot = strrchr(path_basename(plain), '.');
    return dot && dot > path_basename(plain) && dot[1 + strspn(dot + 1, "0123456789")]
               ? NULL
               : &formats[0];
}

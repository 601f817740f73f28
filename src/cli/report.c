/* memtrace report DUMP */
#include "analysis/coverage.h"
#include "cli/name_advice.h"
#include "cli/reading.h"
#include "report/text_site.h"

struct report {
    const struct reading *reading;
    const struct profile *profile;
    const struct profile_process *process; /* of the one site, if one was asked for */
    const struct profile_site *site;
};

static bool find_site(struct report *report, struct error *error)
{
    if (report->reading->format != format_named("text"))
        return error_set(error, "--site prints text; leave out --format, or filter by --function");
    VECTOR_FOR_EACH(process, &report->profile->processes) {
        VECTOR_FOR_EACH(site, &process->sites) {
            if (site->number == report->reading->site) {
                report->process = process;
                report->site = site;
                return true;
            }
        }
    }
    return error_set(error, "%s has no site %u; the report gives each entry's number",
                     report->reading->dumps[0].path, report->reading->site);
}

static void write_report(FILE *out, const void *context)
{
    const struct report *report = context;
    const struct loaded_dump *dump = &report->reading->dumps[0];
    struct name_advice advice = {dump->is_file ? dump->path : NULL, &report->reading->names,
                                 .repeats_sources = true};
    struct text_options options = name_advice_enable(&advice, &report->reading->view.text);

    if (report->site)
        text_site_write(out, report->profile, report->process, report->site, &options);
    else
        report->reading->format->write(out, report->profile, &options);
}

static void name_chosen_process(const struct profile *profile, const struct format *format)
{
    process_order order = processes_by_size(profile);

    if (format->has_one_process && order.count > 1)
        cli_say(
            "%s holds one process, so this is the largest of %zu, %s (pid %u); -p picks another",
            format->name, order.count, order.items[0]->facts.comm, order.items[0]->facts.pid);
    vector_free(&order);
}

static int run(struct reading *reading, int argc, char **argv)
{
    struct error error;

    if (!reading_parse(reading, argc, argv, &error) || !reading_load(reading, &error))
        return cli_fail(&error);

    struct report report = {.reading = reading, .profile = reading->dumps[0].profile};
    if (reading->site && !find_site(&report, &error))
        return cli_fail(&error);
    name_chosen_process(report.profile, reading->format);
    if (report.profile->is_inspection && reading->format->is_bare)
        cli_say("an inspection has no stacks, so %s has nothing to show; use text or html",
                reading->format->name);
    if (!reading_write(reading, write_report, &report, &error))
        return cli_fail(&error);
    return view_options_judge(&reading->view, report.profile);
}

int report_command(int argc, char **argv)
{
    struct reading reading = {
        .command = "memtrace report",
        .usage = "DUMP",
        .description = "Report on a dump, or convert it. This needs no root and none of the traced "
                       "files.\vDUMP may be compressed, or - for stdin. A PATTERN matches anywhere "
                       "in a name; * stands for any text, and ^ and $ anchor it.",
        .dump_count = 1,
    };
    int status = run(&reading, argc, argv);

    reading_free(&reading);
    return status;
}

/*
 * Reads any bytes as a stream. Each update that is accepted must survive what `top` does with it.
 */
#include "dump/stream.h"
#include "report/activity_table.h"
#include "report/formats.h"
#include "report/text_site.h"

enum {
    MAX_UPDATES = 8 /* each is shown whole, so more would only make an input slow */
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* `activity` takes over the profile. */
static void show(FILE *out, struct activity *activity, struct profile *profile,
                 const struct text_options *options)
{
    VECTOR_FOR_EACH(process, &profile->processes) {
        if (process->sites.count)
            text_site_write(out, profile, process, vector_last(&process->sites), options);
    }
    format_named("text")->write(out, profile, options);
    activity_update(activity, profile);
    activity_write_summary(out, activity, options);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_FCLOSE FILE *out = fopen("/dev/null", "we");
    AUTO_FREE char *text = memory_zeroed(size + 1, 1);
    struct text_options options = {.sort = size % SORT_KEY_COUNT,
                                   .grouping = size % GROUPING_COUNT,
                                   .storage = size % 5 == 0 ? STORAGE_POOLS : STORAGE_MALLOC,
                                   .folding.unfold = size % 3 == 0,
                                   .width = 80};
    struct activity *activity = activity_create(&options.folding, options.grouping);
    struct stream_reader *reader = stream_reader_create();
    struct error error;
    int updates = 0;

    memcpy(text, bytes, size);
    for (char *rest = text; rest && updates < MAX_UPDATES;) {
        enum stream_news news = stream_read_line(reader, strsep(&rest, "\n"), &error);

        if (news == STREAM_BROKEN)
            break;
        if (news == STREAM_ENDED)
            stream_reader_restart(reader);
        if (news == STREAM_UPDATED) {
            show(out, activity, stream_reader_profile(reader), &options);
            updates++;
        }
    }
    activity_destroy(activity);
    stream_reader_destroy(reader);
    return 0;
}

#include "serve/pages.h"

#include <sys/param.h>
#include <time.h>
#include <zlib.h>

#include "base/budget.h"
#include "base/clock.h"
#include "dump/dump.h"
#include "report/html.h"
#include "report/pprof.h"
#include "serve/response.h"

enum {
    UPDATE_MS = 250,
    REST_FACTOR = 3, /* After a profile, the source rests this many times as long as it took. */
};

static void write_page(FILE *out, const struct pages *pages)
{
    html_write(out, pages->profile, &pages->text);
}

static void write_page_data(FILE *out, const struct pages *pages)
{
    html_write_data(out, pages->profile, &pages->text);
}

static void write_dump(FILE *out, const struct pages *pages)
{
    dump_write(out, pages->profile);
}

static void write_metrics(FILE *out, const struct pages *pages)
{
    const struct server_source *source = &pages->source;
    struct metric_table table = {0};

    metric_add_profile(&table, pages->profile, &pages->text.folding);
    if (source->add_metrics)
        source->add_metrics(source->context, &table);
    metric_write(out, &table);
}

/* A scraper takes this for the present, so processes that have ended are left out. */
static void write_pprof(FILE *out, const struct pages *pages)
{
    enum {
        GZIP_WINDOW = 15 + 16,
        MEMORY_LEVEL = 8
    };
    struct profile running = *pages->profile;
    struct text_buffer plain;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    running.processes = (__typeof__(running.processes)){0};
    VECTOR_FOR_EACH(process, &pages->profile->processes) {
        if (process->facts.ending == ENDING_NONE)
            vector_push(&running.processes, *process);
    }
    pprof_write_at(text_buffer_open(&plain), &running, &pages->text, clock_ns_of(now));
    vector_free(&running.processes);

    AUTO_FREE char *bytes = text_buffer_close(&plain);
    unsigned char piece[1 << 14];
    z_stream zip = {.next_in = (void *)bytes, .avail_in = (uInt)plain.size};

    for (int status =
             deflateInit2(&zip, 1, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
         status == Z_OK;) {
        zip.next_out = piece;
        zip.avail_out = sizeof(piece);
        status = deflate(&zip, Z_FINISH);
        fwrite(piece, 1, sizeof(piece) - zip.avail_out, out);
    }
    deflateEnd(&zip);
}

static const struct {
    const char *path;
    const char *type;
    void (*write)(FILE *out, const struct pages *pages);
} kinds[PAGE_COUNT] = {
    {"/", "text/html; charset=utf-8", write_page},
    {"/page-data", "application/json", write_page_data},
    {"/dump", "application/json", write_dump},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", write_metrics},
    {"/debug/pprof/heap", "application/octet-stream", write_pprof},
};

void pages_drop(struct pages *pages)
{
    pages->stale_ns = clock_now_ns() + UPDATE_MS * MILLISECOND_NS;
    for (size_t i = 0; i < PAGE_COUNT; i++) {
        if (pages->responses[i])
            MHD_destroy_response(pages->responses[i]);
        pages->responses[i] = NULL;
    }
    profile_destroy(pages->profile);
    pages->profile = NULL;
}

const struct profile *pages_profile(struct pages *pages)
{
    uint64_t start_ns = clock_now_ns();

    if (pages->profile && start_ns < pages->stale_ns)
        return pages->profile;
    pages_drop(pages);
    pages->profile = pages->source.take_profile(pages->source.context);

    uint64_t took_ns = clock_now_ns() - start_ns;

    pages->stale_ns = start_ns + MAX(UPDATE_MS * MILLISECOND_NS,
                                     took_ns + MIN(REST_FACTOR * took_ns, 2 * SECOND_NS));
    return pages->profile;
}

bool pages_find(const char *path, size_t *page)
{
    for (*page = 0; *page < PAGE_COUNT; ++*page) {
        if (strcmp(path, kinds[*page].path) == 0)
            return true;
    }
    return false;
}

struct MHD_Response *pages_response(struct pages *pages, size_t page)
{
    if (!pages->responses[page] && !budget_has_room_for_view())
        return NULL;
    pages_profile(pages);
    if (!pages->responses[page]) {
        struct text_buffer buffer;

        kinds[page].write(text_buffer_open(&buffer), pages);

        char *bytes = text_buffer_close(&buffer);

        pages->responses[page] =
            MHD_create_response_from_buffer(buffer.size, bytes, MHD_RESPMEM_MUST_FREE);
        response_add_headers(pages->responses[page], kinds[page].type);
    }
    return pages->responses[page];
}

/* Writes a dump. */
#include "dump/dump.h"
#include "dump/dump_parts.h"
#include "dump/dump_process.h"

void dump_write(FILE *out, const struct profile *profile)
{
    AUTO_FREE struct json_writer *json = json_writer_create(out);

    json_open(json, NULL, '{');
    json_put_string(json, "format", "memtrace");
    json_put_number(json, "version", DUMP_VERSION);
    dump_put_heading(json, profile);
    json_open(json, "frames", '[');
    VECTOR_FOR_EACH(frame, &profile->frames) {
        json_break_line(json);
        dump_put_frame(json, frame);
    }
    json_close(json, ']');
    json_open(json, "processes", '[');
    VECTOR_FOR_EACH(process, &profile->processes)
        dump_put_process(json, process);
    json_close(json, ']');
    json_close(json, '}');
    json_finish(json);
}

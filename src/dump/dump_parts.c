#include "dump/dump_parts.h"

#include "dump/dump_fields.h"

void dump_open_row(struct json_writer *json)
{
    json_break_line(json);
    json_open(json, NULL, '{');
}

void dump_put_frame_members(struct json_writer *json, const struct profile_frame *frame)
{
    json_put_string(json, "function", frame->function);
    json_put_string(json, "file", frame->file);
    json_put_nonzero(json, "line", frame->line);
    json_put_bool(json, "inlined", frame->inlined);
    json_put_string(json, "module", frame->module);
    json_put_string(json, "build_id", frame->build_id);
    json_put_hex(json, "offset", frame->offset);
    if (frame->symbol)
        json_put_string(json, "symbol", frame->symbol);
    if (frame->kind != FRAME_NATIVE)
        json_put_string(json, "kind", frame_kind_names[frame->kind]);
}

void dump_put_frame(struct json_writer *json, const struct profile_frame *frame)
{
    json_open(json, NULL, '{');
    dump_put_frame_members(json, frame);
    json_close(json, '}');
}

void dump_put_labels(struct json_writer *json, const struct labels *labels)
{
    for (size_t i = 0; i < LABEL_COUNT; i++)
        json_put_string(json, label_names[i], labels->of[i]);
}

void dump_put_tally(struct json_writer *json, const struct tally *tally)
{
    dump_put_fields(json, &tally_fields, tally, false);
}

void dump_put_amount(struct json_writer *json, struct amount amount)
{
    json_put_number(json, "blocks", amount.blocks);
    json_put_number(json, "bytes", amount.bytes);
}

void dump_put_scan(struct json_writer *json, const struct scan_figures *scan)
{
    if (!scan) {
        json_put_null(json, "scan");
        return;
    }
    json_open(json, "scan", '{');
    for (size_t i = 0; i < REACH_COUNT; i++) {
        if (i == REACH_UNJUDGED && !scan_has_verdict(scan, i))
            continue;
        json_open(json, reachability_names[i], '{');
        dump_put_amount(json, scan->amounts[i]);
        json_close(json, '}');
    }
    json_close(json, '}');
}

static void put_skipped(struct json_writer *json, const skipped_list *list)
{
    json_open(json, "skipped", '[');
    VECTOR_FOR_EACH(each, list) {
        dump_open_row(json);
        json_put_number(json, "pid", each->pid);
        json_put_string(json, "comm", each->comm);
        json_put_string(json, "reason", each->reason);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void dump_put_heading(struct json_writer *json, const struct profile *profile)
{
    json_put_string(json, "mode", profile->sample_interval ? "sampled" : "exact");
    json_put_nonzero(json, "sample_interval", profile->sample_interval);
    json_put_string(json, "started_at", profile->started_at);
    json_put_number(json, "duration_ns", profile->duration_ns);
    json_put_number(json, "peak_bytes", profile->peak_bytes);
    if (profile->is_inspection)
        json_put_bool(json, "inspected", true);
    if (profile->filter)
        json_put_string(json, "filter", profile->filter);
    if (profile->folder)
        json_put_string(json, "folder", profile->folder);
    if (profile->unchosen.count)
        json_put_strings(json, "unchosen", &profile->unchosen);
    json_put_strings(json, "notes", &profile->notes);
    json_put_strings(json, "unused_suppressions", &profile->unused_suppressions);
    if (profile->skipped.count)
        put_skipped(json, &profile->skipped);
}

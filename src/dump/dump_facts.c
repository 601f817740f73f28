#include "dump/dump_facts.h"

static void put_ending(struct json_writer *json, const struct process_facts *facts)
{
    if (facts->ending == ENDING_NONE) {
        json_put_null(json, "ended");
        return;
    }
    json_open(json, "ended", '{');
    if (facts->ending == ENDING_EXEC)
        json_put_bool(json, "exec", true);
    else if (facts->ending == ENDING_UNKNOWN)
        json_put_null(json, "code");
    else
        json_put_signed(json, facts->ending == ENDING_CODE ? "code" : "signal",
                        facts->ending_number);
    json_close(json, '}');
}

void dump_put_facts(struct json_writer *json, const struct process_facts *facts)
{
    json_put_number(json, "pid", facts->pid);
    json_put_nonzero(json, "parent_pid", facts->parent_pid);
    json_put_string(json, "comm", facts->comm);
    if (facts->executable)
        json_put_string(json, "executable", facts->executable);
    json_put_strings(json, "command", &facts->command);
    if (facts->has_user) {
        json_put_number(json, "uid", facts->uid);
        json_put_number(json, "gid", facts->gid);
    }
    if (facts->cgroup) {
        json_put_string(json, "cgroup", facts->cgroup);
        json_put_string(json, "unit", facts->unit);
        json_put_string(json, "container", facts->container);
    }
    put_ending(json, facts);
    json_put_bool(json, "from_start", facts->from_start);
    if (facts->was_let_go)
        json_put_bool(json, "let_go", true);
    if (facts->scan_asked)
        json_put_bool(json, "scan_asked", true);
    if (facts->withholds_findings)
        json_put_bool(json, "findings_withheld", true);
    if (facts->has_objects)
        json_put_bool(json, "python_objects", true);
    if (facts->unread)
        json_put_string(json, "unread", facts->unread);
    if (facts->own_suppressions)
        json_put_string(json, "own_suppressions", facts->own_suppressions);
    if (!facts->omits_via)
        json_put_string(json, "via",
                        facts->via_gate || facts->sampler == SAMPLER_GATE ? "gate" : "uprobes");
    if (facts->sampler)
        json_put_string(json, "sampler", sampler_names[facts->sampler]);
    dump_put_fields(json, &fact_fields, facts, false);
    json_put_strings(json, "allocators", &facts->allocators);
    json_put_strings(json, "notes", &facts->notes);
}

static void read_ending(struct members *members, const struct json_value *row,
                        struct process_facts *facts)
{
    const struct json_value *ended = member_of_type(members, row, "ended", JSON_OBJECT);

    if (member_bool(members, ended, "exec")) {
        facts->ending = ENDING_EXEC;
    } else if (json_member(ended, "signal")) {
        facts->ending = ENDING_SIGNAL;
        facts->ending_number = (int)member_bounded(members, ended, "signal", UINT8_MAX);
    } else if (ended) {
        facts->ending = json_member(ended, "code") ? ENDING_CODE : ENDING_UNKNOWN;
        facts->ending_number = (int)member_bounded(members, ended, "code", UINT8_MAX);
    }
}

struct process_facts dump_read_facts(struct members *members, const struct json_value *row)
{
    struct process_facts facts = {
        .pid = (uint32_t)member_bounded(members, row, "pid", UINT32_MAX),
        .parent_pid = (uint32_t)member_bounded(members, row, "parent_pid", UINT32_MAX),
        .comm = string_copy(member_text(members, row, "comm") ?: "?"),
        .executable = string_copy(member_text(members, row, "executable")),
        .own_suppressions = string_copy(member_text(members, row, "own_suppressions")),
        .command = member_strings(members, row, "command"),
        .cgroup = string_copy(member_text(members, row, "cgroup")),
        .unit = string_copy(member_text(members, row, "unit")),
        .container = string_copy(member_text(members, row, "container")),
        .has_user = json_member(row, "uid") != NULL,
        .uid = (uid_t)member_bounded(members, row, "uid", UINT32_MAX),
        .gid = (gid_t)member_bounded(members, row, "gid", UINT32_MAX),
        .from_start = member_bool(members, row, "from_start"),
        .was_let_go = member_bool(members, row, "let_go"),
        .scan_asked = member_bool(members, row, "scan_asked"),
        .withholds_findings = member_bool(members, row, "findings_withheld"),
        .has_objects = member_bool(members, row, "python_objects"),
        .unread = string_copy(member_text(members, row, "unread")),
        .via_gate = strcmp(member_text(members, row, "via") ?: "", "gate") == 0,
        .omits_via = !json_member(row, "via"),
        .allocators = member_strings(members, row, "allocators"),
        .notes = member_strings(members, row, "notes"),
    };

    dump_read_fields(members, row, &fact_fields, &facts);
    if (json_member(row, "sampler"))
        facts.sampler = member_choice(members, row, "sampler", sampler_names, SAMPLER_COUNT);
    read_ending(members, row, &facts);
    return facts;
}

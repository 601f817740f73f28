#include "report/sarif.h"

#include <ctype.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "base/version.h"
#include "report/failure_words.h"
#include "report/source_line.h"

#define SOURCE_ROOT "SRCROOT"

static const struct {
    const char *id;
    const char *text;
} rules[] = {
    {"leak", "Nothing points to a block of the heap any more."},
    {"possible-leak", "Only a pointer into its middle leads to a block of the heap."},
    {"pool-leak", "Nothing points to a block of a pool any more."},
    {"possible-pool-leak", "Only a pointer into its middle leads to a block of a pool."},
    {"double-free", "A block is freed a second time."},
    {"unknown-free", "An address that no allocator has handed out is freed."},
    {"interior-free", "An address inside a block is freed."},
    {"mismatched-free", "A block is given back in another way than it was made."},
    {"use-after-close", "A block is used after its end."},
    {"escaped", "A block outlives its scope."},
    {"peak", "The heap has been larger than its limit."},
    {"growth", "Memory has grown by more than its limit."},
};

struct sarif {
    struct json_writer *json;
    const struct profile *profile;
    struct folding *folding;
    const char *root; /* may be NULL */
};

/* A viewer takes [text](target) in a message for a link, and {0} for a placeholder. */
static void put_message(struct json_writer *json, const char *key, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    for (const char *at = printable; *at; at++) {
        fputc(*at, out);
        if ((at[0] == ']' && at[1] == '(') || (at[0] == '{' && isdigit((unsigned char)at[1])))
            fputc(' ', out);
    }

    AUTO_FREE char *plain = text_buffer_close(&buffer);
    json_open(json, key, '{');
    json_put_string(json, "text", plain);
    json_close(json, '}');
}

static void put_uri(struct json_writer *json, const char *path, const char *ending)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    fputs(path[0] == '/' ? "file://" : "", out);
    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        if (*at < 0x80 && (isalnum(*at) || strchr("/-._~+", *at)))
            fputc(*at, out);
        else
            fprintf(out, "%%%02X", *at);
    }
    fputs(ending, out);

    AUTO_FREE char *uri = text_buffer_close(&buffer);
    json_put_string(json, "uri", uri);
}

/* A service finds a file in the repository only by its path from there. */
static void put_artifact(struct sarif *sarif, const char *given)
{
    AUTO_FREE char *path = path_without_dots(given);
    const char *below = sarif->root ? path_below(sarif->root, path) : NULL;

    json_open(sarif->json, "artifactLocation", '{');
    put_uri(sarif->json, below ?: path, "");
    if (below)
        json_put_string(sarif->json, "uriBaseId", SOURCE_ROOT);
    json_close(sarif->json, '}');
}

static void put_location(struct sarif *sarif, const char *key, uint32_t index)
{
    const struct profile_frame *frame = &sarif->profile->frames.items[index];
    const char *name = folding_name(sarif->folding, index);
    AUTO_FREE char *description = folding_describe_frame(sarif->folding, index);
    struct json_writer *json = sarif->json;

    json_open(json, key, '{');
    if (frame->file || frame->module) {
        json_open(json, "physicalLocation", '{');
        put_artifact(sarif, frame->file ?: frame->module);
        if (frame->file && frame->line) {
            json_open(json, "region", '{');
            json_put_number(json, "startLine", frame->line);
            json_close(json, '}');
        }
        json_close(json, '}');
    }
    if (name) {
        json_open(json, "logicalLocations", '[');
        json_open(json, NULL, '{');
        json_put_string(json, "fullyQualifiedName", name);
        json_put_string(json, "kind", "function");
        json_close(json, '}');
        json_close(json, ']');
    }
    put_message(json, "message", description);
    json_close(json, '}');
}

static void put_stacks(struct sarif *sarif, const struct failure *failure)
{
    struct labelled_stack stacks[FINDING_STACKS];
    struct json_writer *json = sarif->json;

    words_for_failure_stacks(failure, stacks);
    json_open(json, "stacks", '[');
    for (const struct labelled_stack *each = stacks; each < stacks + FINDING_STACKS; each++) {
        if (!each->stack)
            continue;
        json_open(json, NULL, '{');
        put_message(json, "message", each->label);
        json_open(json, "frames", '[');
        for (size_t depth = 0; depth < each->stack->depth; depth++) {
            const char *module = profile_frame_at(sarif->profile, each->stack, depth)->module;

            json_open(json, NULL, '{');
            put_location(sarif, "location", each->stack->frames[depth]);
            if (module)
                json_put_string(json, "module", module);
            json_close(json, '}');
        }
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_result(struct sarif *sarif, const struct failure *failure, bool fails)
{
    const struct profile_stack *stack = failure_stack(failure);
    AUTO_FREE char *title = words_for_failure(failure);
    AUTO_FREE char *place = folding_describe_site(sarif->folding, stack);
    AUTO_FREE char *command =
        words_for_command(&failure->processes.items[0]->facts, FILED_COMMAND_BYTES);
    AUTO_FREE char *others = words_for_other_processes(failure);
    AUTO_FREE char *text =
        string_format("%s, at %s, in %s%s%s", title, place, command, *others ? ", " : "", others);
    struct json_writer *json = sarif->json;

    json_break_line(json);
    json_open(json, NULL, '{');
    json_put_string(json, "ruleId", words_for_failure_kind(failure).text);
    json_put_string(json, "level", fails ? "error" : "warning");
    put_message(json, "message", text);
    json_open(json, "locations", '[');
    if (stack->depth)
        put_location(sarif, NULL, stack->frames[folding_blame(sarif->folding, stack)]);
    json_close(json, ']');
    put_stacks(sarif, failure);
    json_close(json, '}');
}

/* A peak or growth can hold with no site to blame. */
static void put_bare_result(struct json_writer *json, enum condition_kind condition,
                            const char *reason)
{
    json_open(json, NULL, '{');
    json_put_string(json, "ruleId", condition_names[condition]);
    json_put_string(json, "level", "error");
    put_message(json, "message", reason);
    json_close(json, '}');
}

/* Leaks and findings that fail no condition are warnings. */
static void put_results(struct sarif *sarif, const struct conditions *conditions,
                        const struct judgement *judgement)
{
    json_open(sarif->json, "results", '[');
    for (enum condition_kind each = 0; each < CONDITION_COUNT; each++) {
        bool fails = judgement->outcomes[each] == OUTCOME_FAILED;

        if (each >= CONDITION_PEAK && !fails)
            continue;

        failure_list failures =
            failures_find(sarif->folding, sarif->profile, each, conditions->counts_possible);

        for (size_t i = 0; i < failures_count_filed(&failures); i++)
            put_result(sarif, &failures.items[i], fails);
        if (fails && !failures.count)
            put_bare_result(sarif->json, each, judgement->reasons[each]);
        failures_free(&failures);
    }
    json_close(sarif->json, ']');
}

static void put_tool(struct json_writer *json)
{
    json_open(json, "tool", '{');
    json_open(json, "driver", '{');
    json_put_string(json, "name", "memtrace");
    json_put_string(json, "version", MEMTRACE_VERSION);
    json_open(json, "rules", '[');
    for (size_t i = 0; i < ARRAY_LENGTH(rules); i++) {
        json_open(json, NULL, '{');
        json_put_string(json, "id", rules[i].id);
        put_message(json, "shortDescription", rules[i].text);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
    json_close(json, '}');
}

static void put_notification(struct json_writer *json, const char *level, const char *text)
{
    json_open(json, NULL, '{');
    json_put_string(json, "level", level);
    put_message(json, "message", text);
    json_close(json, '}');
}

/* An empty list of results must not read as a pass where nothing could be decided. */
static void put_invocation(struct sarif *sarif, const struct judgement *judgement)
{
    string_list warnings = words_for_warnings(sarif->profile, FILED_WARNINGS);
    struct json_writer *json = sarif->json;
    bool is_decided = true;

    json_open(json, "invocations", '[');
    json_open(json, NULL, '{');
    json_open(json, "toolExecutionNotifications", '[');
    for (size_t i = 0; i < CONDITION_COUNT; i++) {
        if (judgement->outcomes[i] == OUTCOME_UNDECIDED)
            put_notification(json, "error", judgement->reasons[i]);
        is_decided &= judgement->outcomes[i] != OUTCOME_UNDECIDED;
    }
    VECTOR_FOR_EACH(warning, &warnings)
        put_notification(json, "warning", *warning);
    json_close(json, ']');
    json_put_bool(json, "executionSuccessful", is_decided);
    json_close(json, '}');
    json_close(json, ']');
    string_list_free(&warnings);
}

void sarif_write(FILE *out, const struct profile *profile, const struct text_options *options)
{
    AUTO_FREE struct json_writer *json = json_writer_create(out);
    AUTO_FREE char *root = source_root_of(profile);
    struct sarif sarif = {json, profile, folding_create(profile, &options->folding), root};
    struct conditions conditions = conditions_or_usual(&options->conditions);
    struct judgement judgement = conditions_judge(&conditions, profile, sarif.folding);

    json_open(json, NULL, '{');
    json_put_string(json, "$schema",
                    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
                    "sarif-schema-2.1.0.json");
    json_put_string(json, "version", "2.1.0");
    json_open(json, "runs", '[');
    json_open(json, NULL, '{');
    put_tool(json);
    if (root) {
        json_open(json, "originalUriBaseIds", '{');
        json_open(json, SOURCE_ROOT, '{');
        put_uri(json, root, text_ends_with(root, "/") ? "" : "/");
        json_close(json, '}');
        json_close(json, '}');
    }
    put_invocation(&sarif, &judgement);
    put_results(&sarif, &conditions, &judgement);
    json_close(json, '}');
    json_close(json, ']');
    json_close(json, '}');
    json_finish(json);
    judgement_free(&judgement);
    folding_destroy(sarif.folding);
}

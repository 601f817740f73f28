#include "report/junit.h"

#include "base/clock.h"
#include "base/text.h"
#include "report/failure_words.h"
#include "report/source_line.h"

struct junit {
    FILE *out; /* collects the cases, since their counts come before them */
    const struct profile *profile;
    struct folding *folding;
    const char *root; /* may be NULL */
    size_t counts[OUTCOME_FAILED + 1];
};

/* XML has no way to write a control character, nor U+FFFE and U+FFFF. */
static void print_text(FILE *out, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);

    for (const char *at = printable; *at; at++) {
        if (text_starts_with(at, "\xef\xbf\xbe") || text_starts_with(at, "\xef\xbf\xbf")) {
            fputs("\ufffd", out);
            at += 2;
        } else if (strchr("<>&\"'", *at)) {
            fprintf(out, "&#%d;", *at);
        } else {
            fputc(*at, out);
        }
    }
}

static void print_attribute(FILE *out, const char *name, const char *value)
{
    fprintf(out, " %s=\"", name);
    print_text(out, value);
    fputc('"', out);
}

static void print_line(FILE *out, const char *lead, const char *text)
{
    fputs(lead, out);
    print_text(out, text);
    fputc('\n', out);
}

/* Leaves the tag open. */
static void begin_case(struct junit *junit, enum condition_kind condition, const char *name,
                       enum outcome outcome)
{
    junit->counts[outcome]++;
    fprintf(junit->out, "    <testcase classname=\"memtrace.%s\"", condition_names[condition]);
    print_attribute(junit->out, "name", name);
}

static char *source_path(const struct junit *junit, const struct profile_frame *frame)
{
    AUTO_FREE char *path = frame->file ? path_without_dots(frame->file) : NULL;

    return string_copy((path && junit->root ? path_below(junit->root, path) : NULL) ?: path);
}

static void print_stack(struct junit *junit, const struct labelled_stack *labelled)
{
    print_line(junit->out, "", labelled->label);
    for (size_t depth = 0; depth < labelled->stack->depth; depth++) {
        const struct profile_frame *frame =
            profile_frame_at(junit->profile, labelled->stack, depth);
        const char *name = folding_name(junit->folding, labelled->stack->frames[depth]);
        AUTO_FREE char *path = source_path(junit, frame);
        AUTO_FREE char *place = describe_place(frame, path);
        AUTO_FREE char *line = string_format("%s%s%s", name ?: "", name ? "  " : "", place);

        print_line(junit->out, "    ", line);
    }
    if (!labelled->stack->complete)
        print_line(junit->out, "    ", LABEL_STACK_CUT);
}

/* The name has no figure and no pid, so that a service knows the case again in the next run. */
static void print_failure(struct junit *junit, const struct failure *failure)
{
    const struct profile_stack *stack = failure_stack(failure);
    const struct profile_frame *frame =
        stack->depth ? profile_frame_at(junit->profile, stack, folding_blame(junit->folding, stack))
                     : NULL;
    struct formatted kind = words_for_failure_kind(failure);
    AUTO_FREE char *place = folding_describe_site(junit->folding, stack);
    AUTO_FREE char *name = string_format("%s at %s", kind.text, place);
    AUTO_FREE char *title = words_for_failure(failure);
    AUTO_FREE char *command =
        words_for_command(&failure->processes.items[0]->facts, FILED_COMMAND_BYTES);
    AUTO_FREE char *others = words_for_other_processes(failure);
    struct labelled_stack stacks[FINDING_STACKS];
    FILE *out = junit->out;

    begin_case(junit, failure->condition, name, OUTCOME_FAILED);
    if (frame && frame->file && frame->line) {
        AUTO_FREE char *path = source_path(junit, frame);

        print_attribute(out, "file", path);
        fprintf(out, " line=\"%u\"", frame->line);
    }
    fprintf(out, ">\n      <failure type=\"%s\"", kind.text);
    print_attribute(out, "message", title);
    print_line(out, ">in ", command);
    if (*others)
        print_line(out, "", others);
    words_for_failure_stacks(failure, stacks);
    for (size_t i = 0; i < FINDING_STACKS; i++) {
        if (stacks[i].stack)
            print_stack(junit, &stacks[i]);
    }
    fputs("</failure>\n    </testcase>\n", out);
}

static void print_whole_condition(struct junit *junit, enum condition_kind condition,
                                  enum outcome outcome, const char *reason)
{
    begin_case(junit, condition, condition_names[condition], outcome);
    if (outcome == OUTCOME_PASSED) {
        fputs("/>\n", junit->out);
        return;
    }
    fprintf(junit->out, ">\n      <%s type=\"%s\"", outcome == OUTCOME_FAILED ? "failure" : "error",
            outcome == OUTCOME_FAILED ? condition_names[condition] : "undecided");
    print_attribute(junit->out, "message", reason);
    fputs("/>\n    </testcase>\n", junit->out);
}

static void print_condition(struct junit *junit, const struct conditions *conditions,
                            enum condition_kind condition, const struct judgement *judgement)
{
    enum outcome outcome = judgement->outcomes[condition];
    failure_list failures =
        outcome == OUTCOME_FAILED
            ? failures_find(junit->folding, junit->profile, condition, conditions->counts_possible)
            : (failure_list){0};

    for (size_t i = 0; i < failures_count_filed(&failures); i++)
        print_failure(junit, &failures.items[i]);
    if (!failures.count)
        print_whole_condition(junit, condition, outcome, judgement->reasons[condition]);
    failures_free(&failures);
}

static void print_suite_tag(FILE *out, const char *opening, const struct junit *junit)
{
    const size_t *counts = junit->counts;

    fprintf(out,
            "%s name=\"memtrace\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"%.3f\">\n",
            opening, counts[OUTCOME_PASSED] + counts[OUTCOME_UNDECIDED] + counts[OUTCOME_FAILED],
            counts[OUTCOME_FAILED], counts[OUTCOME_UNDECIDED],
            (double)junit->profile->duration_ns / SECOND_NS);
}

void junit_write(FILE *out, const struct profile *profile, const struct text_options *options)
{
    struct text_buffer buffer;
    AUTO_FREE char *root = source_root_of(profile);
    struct junit junit = {text_buffer_open(&buffer), profile,
                          folding_create(profile, &options->folding), .root = root};
    struct conditions conditions = conditions_or_usual(&options->conditions);
    struct judgement judgement = conditions_judge(&conditions, profile, junit.folding);
    string_list warnings = words_for_warnings(profile, FILED_WARNINGS);

    for (enum condition_kind each = 0; each < CONDITION_COUNT; each++) {
        if (conditions.is_wanted[each])
            print_condition(&junit, &conditions, each, &judgement);
    }

    AUTO_FREE char *cases = text_buffer_close(&buffer);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
    print_suite_tag(out, "<testsuites", &junit);
    print_suite_tag(out, "  <testsuite", &junit);
    fprintf(out, "%s    <system-err>", cases);
    VECTOR_FOR_EACH(warning, &warnings)
        print_line(out, "", *warning);
    fputs("</system-err>\n  </testsuite>\n</testsuites>\n", out);
    string_list_free(&warnings);
    judgement_free(&judgement);
    folding_destroy(junit.folding);
}

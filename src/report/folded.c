#include "report/folded.h"

#include <inttypes.h>

#include "analysis/call_tree.h"
#include "base/text.h"

/* A semicolon would split the name, and a number after a space would be read as a weight. */
static char *safe_label(const char *label)
{
    char *text = text_printable(*label ? label : "?");
    char *space = strrchr(text, ' ');

    for (char *at = text; (at = strchr(at, ';'));)
        *at = ',';
    if (space && !space[1 + strspn(space + 1, "0123456789.")])
        *space = '_';
    return text;
}

static void write_lines(FILE *out, const struct call_tree *tree, bool with_baseline)
{
    string_list labels = {0};
    label_path path = {0};

    for (uint32_t i = 0; i < interner_count(&tree->labels); i++)
        vector_push(&labels, safe_label(call_tree_label(tree, i)));
    for (uint32_t node = 1; node < tree->stacks.nodes.count && labels.count; node++) {
        uint64_t weight = tree->stacks.nodes.items[node].own_weight;

        if (!weight && !call_tree_baseline(tree, node))
            continue;
        stack_tree_path(&tree->stacks, node, &path);
        for (size_t depth = 0; depth < path.count; depth++) {
            fputs_unlocked(labels.items[path.items[depth]], out);
            fputc_unlocked(depth + 1 < path.count ? ';' : ' ', out);
        }
        if (with_baseline)
            fprintf(out, "%" PRIu64 " ", call_tree_baseline(tree, node));
        fprintf(out, "%" PRIu64 "\n", weight);
    }
    vector_free(&path);
    string_list_free(&labels);
}

void folded_write(FILE *out, const struct profile *profile, const struct text_options *options)
{
    struct folding *folding = folding_create(profile, &options->folding);
    struct call_tree tree = {.by_process = profile->processes.count > 1};

    call_tree_add(
        &tree, folding,
        (struct ranking_request){profile, NULL, options->storage, options->sort, GROUP_LINE});
    write_lines(out, &tree, false);
    call_tree_free(&tree);
    folding_destroy(folding);
}

void folded_write_diff(FILE *out, const struct named_diff *diff,
                       const struct text_options *options __attribute__((unused)))
{
    struct call_tree tree = call_tree_of_diff(diff->diff);

    write_lines(out, &tree, true);
    call_tree_free(&tree);
}

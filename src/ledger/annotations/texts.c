#include "ledger/annotations/texts.h"

static const char *store_text(struct journal *journal, struct misuses *misuses,
                              struct annotation_text text, enum label_family family)
{
    const struct ledger_limits *limits = &journal->group->limits;
    AUTO_FREE char *cut = text.state == TEXT_CUT
                              ? string_format("%.*s...", ANNOTATION_TEXT_SIZE - 1, text.bytes)
                              : NULL;
    const char *stored = label_store_text(&journal->group->labels, family, cut ?: text.bytes,
                                          family == FAMILY_TAGS ? limits->tags : limits->names);

    misuses->counts[MISUSE_LONG_TEXT] += cut != NULL;
    journal->reached[family == FAMILY_TAGS ? LIMIT_TAGS : LIMIT_NAMES] |= !stored;
    return stored;
}

const char *texts_store_name(struct journal *journal, struct misuses *misuses,
                             struct annotation_text text)
{
    if (text.state == TEXT_WHOLE || text.state == TEXT_CUT)
        return store_text(journal, misuses, text, FAMILY_NAMES);
    misuses->counts[text.state == TEXT_NULL ? MISUSE_NULL_NAME : MISUSE_UNREADABLE_TEXT]++;
    return NULL;
}

const char *texts_store_tag(struct journal *journal, struct misuses *misuses,
                            struct annotation_text text)
{
    static const char past_limit[] = "[past the limit]";

    misuses->counts[MISUSE_UNREADABLE_TEXT] += text.state == TEXT_UNREADABLE;
    if (text.state == TEXT_NULL || text.state == TEXT_UNREADABLE)
        return NULL;
    return store_text(journal, misuses, text, FAMILY_TAGS) ?: past_limit;
}

#include "report/brief_words.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/whole.h"

struct formatted words_brief(uint64_t amount, bool is_bytes)
{
    const char *unit = is_bytes ? "KMGTPE" : "kMGTPE";
    double base = is_bytes ? 1024 : 1000;
    double value = (double)amount / base;
    struct formatted text;

    for (; value >= base - 0.5; unit++)
        value /= base;
    if (amount < (is_bytes ? 1024 : 100000))
        snprintf(text.text, sizeof(text.text), "%" PRIu64 "%s", amount, is_bytes ? "B" : "");
    else
        snprintf(text.text, sizeof(text.text), "%.*f%c", value < 99.95, value, *unit);
    return text;
}

struct formatted words_brief_change(int64_t change, const char *suffix)
{
    struct formatted text;

    snprintf(text.text, sizeof(text.text), "%c%.8s%.8s", change < 0 ? '-' : '+',
             words_brief(whole_magnitude(change), true).text, suffix);
    return text;
}

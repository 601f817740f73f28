#include "gate/spliced.h"

#include "gate/recorder/recorder.h"

bool spliced_enter(uint64_t *words, const struct spliced_site *site)
{
    return site->traits & SPLICED_RECORDS ? recorder_enter(words, site)
                                          : sampler_enter(words, site);
}

void spliced_leave(uint64_t *words, size_t index)
{
    struct awaited_call *call = &awaited_calls[index];

    if (call->epoch)
        recorder_leave(words, call);
    else
        sampler_leave(words, call);
}

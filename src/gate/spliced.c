#include "gate/spliced.h"

#include "gate/recorder/recorder.h"

unsigned spliced_enter(uint64_t *words, const struct spliced_site *site)
{
    return site->traits & SPLICED_RECORDS ? recorder_enter(words, site)
                                          : sampler_enter(words, site);
}

unsigned spliced_leave(uint64_t *words, size_t index)
{
    struct awaited_call *call = &awaited_calls[index];

    if (call->epoch)
        return recorder_leave(words, call);
    sampler_leave(words, call);
    return 0;
}

#include "capture/recording.h"

#include "base/clock.h"

void recording_announce(struct recording *recording)
{
    recording->is_announced = true;
    recording->sink.ready(recording->sink.context);
}

void recording_notice(struct recording *recording, char *text)
{
    vector_push(&recording->notices, text);
}

void recording_notice_once(struct recording *recording, enum notice_topic topic, char *text)
{
    if ((recording->told_topics >> topic & 1) ||
        (recording->options.is_quiet && topic < TOPIC_REFUSED_PTRACE))
        free(text);
    else
        recording_notice(recording, text);
    recording->told_topics |= 1U << topic;
}

void recording_pass_on_notices(struct recording *recording)
{
    if (!recording->is_announced)
        return;
    VECTOR_FOR_EACH(notice, &recording->notices)
        recording->sink.notice(recording->sink.context, *notice);
    string_list_free(&recording->notices);
}

uint64_t recording_elapsed_ns(const struct recording *recording)
{
    return recording_relative_ns(recording, clock_now_ns());
}

/* Keeps the clock by which the growth of sites is sampled, and estimates the age of blocks. */
#pragma once

#include "ledger/heap/journal.h"
#include "model/growth.h"

struct history {
    uint64_t start_ns;
    uint64_t next_sample_ns;
    struct growth_clock clock;         /* without the elapsed time */
    uint64_t id_marks[GROWTH_SAMPLES]; /* the newest block's id at each sample */
    bool is_stopped;
    bool is_gone; /* the samples of the sites have been dropped */
};

struct history history_create(uint64_t start_ns);
/* Takes the samples that are due by this time. */
void history_advance(struct history *history, struct journal *journal, uint64_t time_ns);
/* The same, and no further ones. */
void history_stop(struct history *history, struct journal *journal, uint64_t time_ns);
/* Drops the samples of a process that has ended too soon for a verdict on its growth. */
void history_settle(struct history *history, struct journal *journal, uint64_t end_ns);

struct growth_clock history_clock_at(const struct history *history, uint64_t time_ns);
/* Roughly the age of the site's average live block. */
uint64_t history_age_ns(const struct history *history, const struct journal *journal,
                        const struct site *site, uint64_t elapsed_ns);

/* Gives its settings to the preloaded gate that a process carries. */
#pragma once

#include "base/error.h"
#include "source/gate/settings.h"
#include "source/gate/survey.h"

/* Readies the gate to be woken by a probe. The error is a clause that can follow "since". */
bool carried_prepare(uint32_t tid, const struct gate_survey *survey, struct gate_wish wish,
                     struct error *error);
/* For a gate that is awake. */
bool carried_set_interval(uint32_t tid, const struct gate_survey *survey, uint64_t interval,
                          uint64_t seed);

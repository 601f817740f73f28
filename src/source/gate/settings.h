/* Writes the settings into a gate, preloaded or spliced. `state` is its struct gate_state. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "wire/gate.h"

struct gate_wish {
    uint64_t interval;
    uint64_t seed;
    bool keeps_samples; /* those that the gate has count for this memtrace, or for another */
};

bool settings_read(int memory, uint64_t state, struct gate_state *present);
bool settings_write(int memory, uint64_t state, struct gate_wish wish);
/* A spliced gate's threads go by new settings only after this. */
bool settings_announce(int memory, uint64_t state);

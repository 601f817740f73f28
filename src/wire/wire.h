/*
 * wire/ has the layouts that memtrace shares with its code in other places: the BPF programs, the
 * gate and memtrace.h. Its headers need no libc.
 *
 * The BPF programs are always built together with memtrace, so the three headers below may change
 * freely. gate.h and annotation.h describe code that other programs carry, and must stay
 * compatible. spliced.h says what of it must. allocators.h, buffer.h, recorder.h, lane_lookup.h and
 * python_hooks.h belong to one build's gate.
 */
#pragma once

#include "wire/probes.h"
#include "wire/records.h"
#include "wire/tables.h"

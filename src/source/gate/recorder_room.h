/*
 * The recorder's room in a process: its settings, its lanes and the buffer. The room stays when
 * memtrace leaves, since a thread may be inside the gate. Each recording gets a new buffer in it.
 */
#pragma once

#include "source/gate/splice.h"
#include "wire/recorder.h"

struct recorder_room {
    uint64_t address;
    uint32_t backlog; /* a room that was there keeps its own */
};

struct recorder_needs {
    uint32_t backlog_bytes;
    bool has_just_begun; /* each of these two takes another system call */
    bool clears;
};

/* Returns the buffer's file, or -1 with a clause that can follow "since". */
int recorder_room_map(struct recorder_room *room, const struct splice *splice,
                      const struct splice_request *request, struct recorder_needs needs,
                      struct error *error);
/* The settings that follow from the room, and from the process's libc, stack and vDSO. */
struct recorder_settings recorder_room_describe(const struct recorder_room *room,
                                                const struct splice_request *request);

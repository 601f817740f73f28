/*
 * source/uprobes/ sees calls through uprobes and the programs in bpf/. It is the only user of
 * libbpf.
 *
 * machine.h, conflicts.h      whether it can work here
 * programs.h                  loads the BPF programs
 * attachments.h               the processes that have probes, built on links.h and sharing.h
 * records.h                   reads the ring, and calls the host
 * hold_notes.h, guard.h       what control/ needs from BPF
 */
#pragma once

#include "source/source.h"

source_opener uprobes_open;

/*
 * proc/ reads what /proc and the cgroup file system say about processes. It changes nothing.
 *
 * procfs.h       a process's status, limits, threads, files and memory
 * maps.h         its mappings, and the files behind them
 * page_map.h     which of its pages exist
 * memory_files.h the memfd and tmpfs files that it has open
 * family.h       its descendants
 * cgroup.h       which processes are in a cgroup, and the unit or container that a process runs in
 * free_memory.h  how much memory memtrace itself could still use
 */
#pragma once

/*
 * proc/ reads what /proc and the cgroup file system say about processes. It changes nothing.
 *
 * procfs.h       a process's status, mappings, threads, files and memory
 * page_map.h     which of its pages exist
 * cgroup.h       which processes are in a cgroup, and the unit or container that a process runs in
 * free_memory.h  how much memory memtrace itself could still use
 */
#pragma once

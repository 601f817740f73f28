/*
 * A pause's guard for where there is no BPF. It surveys the threads through /proc, and cannot hold
 * one as its system call ends. So ptrace has to interrupt those that wait, if they are to be kept.
 */
#pragma once

#include "control/pause_guard.h"

struct pause_guard *proc_guard_open(void);

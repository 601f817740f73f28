/*
 * The kernel types that bpf/ uses, cut down to the fields it reads. libbpf relocates each field
 * against the running kernel's BTF, so order and padding here do not matter and the build needs no
 * BTF on its host. scripts/check-vmlinux compares the field names with a kernel.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include "arch/arch.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#include ARCH_HEADER(kernel_types.bpf.h)

typedef struct {
    int counter;
} atomic_t;

typedef struct {
    unsigned long sig[1];
} sigset_t;

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct bpf_perf_event_data {
    __u64 addr;
};

struct super_block {
    unsigned long s_magic;
};

struct inode {
    unsigned short i_mode;
    struct super_block *i_sb;
    unsigned long i_ino;
};

struct file {
    struct inode *f_inode;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct vm_area_struct {
    unsigned long vm_start;
    unsigned long vm_end;
    struct file *vm_file;
};

struct mm_struct {
    unsigned long start_stack;
};

struct sigpending {
    sigset_t signal;
};

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    struct task_struct *group_exec_task;
    unsigned int flags;
};

struct sigaction {
    void *sa_handler;
};

struct k_sigaction {
    struct sigaction sa;
};

struct sighand_struct {
    struct k_sigaction action[64];
};

struct return_instance {
    unsigned long stack;
    unsigned long orig_ret_vaddr;
};

struct uprobe_task {
    struct return_instance *return_instances;
};

struct task_struct {
    unsigned int __state;
    unsigned int flags;
    unsigned int ptrace;
    int on_cpu;
    unsigned long jobctl;
    unsigned long nvcsw;
    struct mm_struct *mm;
    struct files_struct *files;
    int exit_code;
    int pid;
    int tgid;
    struct task_struct *real_parent;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    char comm[16];
    struct signal_struct *signal;
    struct sighand_struct *sighand;
    sigset_t blocked;
    struct sigpending pending;
    unsigned long sas_ss_sp;
    unsigned long sas_ss_size;
    struct completion *vfork_done;
    struct uprobe_task *utask;
    struct thread_struct thread;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

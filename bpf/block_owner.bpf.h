/*
 * Whose request it is. A request is often issued by a kworker and completes in an interrupt, so
 * its owner is noted while its first bio is still in the submitter's hands.
 */
#pragma once

#include "bpf/block.h"
#include "bpf/pid.bpf.h"
#include "vmlinux/block.h"

#define BLOCK_HASH_FACTOR 0x9e3779b97f4a7c15ULL /* 2^64 over the golden ratio */
#define MAX_CGROUP_DEPTH  24

extern const volatile struct block_settings settings;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__type(key, __u32);
	__type(value, __u8);
} followed SEC(".maps");

/*
 * By the address of a bio, or of a disk for whoever last asked it to flush. No tracepoint tells
 * of a bio whose request was merged away, so old entries are left to be evicted.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, BLOCK_MAX_IN_FLIGHT);
	__type(key, __u64);
	__type(value, struct block_owner);
} owners SEC(".maps");

/* The key is a copy: some verifiers forget a pointer's type once a helper has read it. */
static __always_inline void *lookup_address(void *map, void *address)
{
	return bpf_map_lookup_elem(map, &address);
}

static __always_inline long update_address(void *map, void *address, const void *value)
{
	return bpf_map_update_elem(map, &address, value, BPF_ANY);
}

/*
 * A bio names the cgroup that the I/O controller charges, which for writeback is the one that
 * dirtied the file. But in v2 that is an ancestor wherever the controller is off, so a process's
 * own cgroup says more.
 */
static __always_inline struct cgroup *submitting_cgroup(struct bio *bio, bool by_kernel)
{
	struct task_struct___block *task = (void *)current_task();
	struct cgroup *charged = bio_cgroup(bio);

	if (settings.cgroups_are_v1)
		return charged;
	if (by_kernel && charged && BPF_CORE_READ(charged, root, hierarchy_id) == 0)
		return charged;
	return BPF_CORE_READ(task, cgroups, dfl_cgrp);
}

static __always_inline bool cgroup_is_wanted(struct cgroup *cgroup)
{
	for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

static __always_inline void describe_kernel(struct block_owner *owner, __u32 task_flags)
{
	__u64 hash;

	if (task_flags & PF_WQ_WORKER)
		bpf_probe_read_kernel_str(owner->comm, sizeof(owner->comm),
					  task_worker((void *)current_task())->desc);
	else
		bpf_get_current_comm(owner->comm, sizeof(owner->comm));
	hash = (owner->comm_words[0] + 31 * owner->comm_words[1]) * BLOCK_HASH_FACTOR;
	owner->submitter = hash >> 32 | BLOCK_SUBMITTER_KERNEL;
}

static __always_inline void describe_process(struct block_owner *owner)
{
	struct task_struct *task = current_task();
	__u32 pid = current_pid();

	owner->submitter = BLOCK_SUBMITTER_PROCESS;
	owner->pid = pid;
	owner->tid = current_tid();
	if (settings.only_followed || settings.send_followed)
		owner->followed = bpf_map_lookup_elem(&followed, &pid) != NULL;
	if (settings.grouping == BLOCK_BY_PROCESS || settings.slow_ns)
		BPF_CORE_READ_STR_INTO(&owner->comm, task, group_leader, comm);
}

/* Fills a zeroed owner from the current task, which is submitting bio. */
static __noinline void describe_submitter(struct block_owner *owner, struct bio *bio)
{
	struct task_struct *task = current_task();
	__u32 task_flags = BPF_CORE_READ(task, flags);
	struct cgroup *cgroup;

	owner->submitted_ns = bpf_ktime_get_ns();
	if (task_flags & PF_KTHREAD)
		describe_kernel(owner, task_flags);
	else
		describe_process(owner);
	owner->wanted = owner->followed || !settings.only_followed;
	if (!settings.needs_cgroups)
		return;
	cgroup = submitting_cgroup(bio, task_flags & PF_KTHREAD);
	owner->cgroup = BPF_CORE_READ(cgroup, kn, id);
	if (settings.cgroup && !cgroup_is_wanted(cgroup))
		owner->wanted = false;
}

static __always_inline __u16 sector_hash(struct bio *bio)
{
	return bio->bi_iter.bi_sector * BLOCK_HASH_FACTOR >> 48;
}

static __always_inline void note_owner(struct bio *bio)
{
	struct block_owner owner = {}, *known;
	struct gendisk *disk = bio_disk(bio);

	describe_submitter(&owner, bio);
	owner.sector_hash = sector_hash(bio);
	/* Bios are recycled, and a lookup costs much less than an update. */
	known = lookup_address(&owners, bio);
	if (known)
		*known = owner;
	else
		update_address(&owners, bio, &owner);
	/* The device's flush is a request of its own, which has no bio. */
	if (bio->bi_opf & (REQ_FLAG(PREFLUSH) | REQ_FLAG(FUA)))
		update_address(&owners, disk, &owner);
}

/* Leaves owner as it is if nobody was noted. */
static __always_inline void take_owner(struct block_owner *owner, struct request *rq)
{
	struct block_owner *known;

	if ((rq->cmd_flags & REQ_OP_MASK) == REQ_OP_FLUSH) {
		known = lookup_address(&owners, request_disk(rq));
		if (known)
			*owner = *known;
		return;
	}
	known = lookup_address(&owners, rq->bio);
	if (known && known->submitted_ns && known->sector_hash == sector_hash(rq->bio)) {
		*owner = *known;
		known->submitted_ns = 0;
	}
}

/*
 * Whose request it is. A request is often issued by a kworker and completes in an interrupt, so
 * its owner is noted while its first bio is still in the submitter's hands.
 */
#pragma once

#include "bpf/block_slot.bpf.h"
#include "bpf/pid.bpf.h"

#define BIO_SIZE_BITS	 7
#define MAX_CGROUP_DEPTH 24

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__type(key, __u32);
	__type(value, __u8);
} followed SEC(".maps");

/* One cache line. The claim's note is the disk on which the kernel last timed its request. */
struct submission {
	struct block_claim claim;
	struct block_owner owner; /* its submitter is unknown again once a request has taken it */
};

/* By bio. Mappable only because that aligns it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1 << SLOT_BITS);
	__type(key, __u32);
	__type(value, struct submission);
} kept_owners SEC(".maps");

/*
 * By the address of a bio whose place was taken, or of a disk for whoever last asked it to flush.
 * No tracepoint tells of a bio whose request was merged away, so old entries are left to be
 * evicted.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, BLOCK_MAX_IN_FLIGHT);
	__type(key, __u64);
	__type(value, struct submission);
} other_owners SEC(".maps");

static __always_inline struct cgroup *current_cgroup(void)
{
	struct task_struct___block *task;

	if (has_typed_task()) {
		task = (void *)bpf_get_current_task_btf();
		return task->cgroups->dfl_cgrp;
	}
	task = (void *)current_task();
	return BPF_CORE_READ(task, cgroups, dfl_cgrp);
}

/*
 * A bio names the cgroup that the I/O controller charges, which for writeback is the one that
 * dirtied the file. But in v2 that is an ancestor wherever the controller is off, so a process's
 * own cgroup says more.
 */
static __always_inline struct cgroup *submitting_cgroup(struct bio *bio, bool by_kernel)
{
	struct cgroup *charged;

	if (settings.cgroups_are_v1)
		return bio_cgroup(bio);
	charged = by_kernel ? bio_cgroup(bio) : NULL;
	if (charged && BPF_CORE_READ(charged, root, hierarchy_id) == 0)
		return charged;
	return current_cgroup();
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

static __always_inline void read_process_name(struct block_owner *owner)
{
	struct task_struct *task;
	const __u64 *words;

	if (!has_typed_task()) {
		task = current_task();
		BPF_CORE_READ_INTO(&owner->comm, task, group_leader, comm);
		return;
	}
	task = bpf_get_current_task_btf();
	words = (const __u64 *)task->group_leader->comm;
	owner->comm_words[0] = words[0];
	owner->comm_words[1] = words[1];
}

static __always_inline void describe_process(struct block_owner *owner)
{
	__u32 pid = current_pid();

	owner->submitter = BLOCK_SUBMITTER_PROCESS;
	owner->pid = pid;
	if (settings.only_followed || settings.send_followed)
		owner->followed = bpf_map_lookup_elem(&followed, &pid) != NULL;
	if (settings.slow_ns || (settings.send_followed && owner->followed))
		owner->tid = current_tid();
	if (settings.grouping == BLOCK_BY_PROCESS || settings.slow_ns)
		read_process_name(owner);
}

static __always_inline __u32 current_flags(void)
{
	struct task_struct *task;

	if (has_typed_task())
		return bpf_get_current_task_btf()->flags;
	task = current_task();
	return BPF_CORE_READ(task, flags);
}

/* Fills a zeroed owner from the current task, which is submitting bio. */
static __always_inline void describe_submitter(struct block_owner *owner, struct bio *bio)
{
	__u32 task_flags = current_flags();
	struct cgroup *cgroup;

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

static __always_inline struct submission *find_submission(struct bio *bio, bool may_claim)
{
	return own_slot(slot_for(&kept_owners, bio, BIO_SIZE_BITS), bio, may_claim)
		       ?: lookup_address(&other_owners, bio);
}

static __always_inline void note_owner(struct bio *bio)
{
	static const struct submission blank;
	struct submission *noted = find_submission(bio, true);
	struct gendisk *disk = bio_disk(bio);

	if (unlikely(!noted)) {
		update_address(&other_owners, bio, &blank);
		noted = lookup_address(&other_owners, bio);
		if (!noted)
			return;
	}
	noted->owner = (struct block_owner){ .sector_hash = sector_hash(bio) };
	describe_submitter(&noted->owner, bio);
	/* The clock is the dearest thing here, and is needed only where iostats is off. */
	if (noted->claim.note != (__u32)address_tag(disk))
		noted->owner.submitted_ns = bpf_ktime_get_ns();
	/* The device's flush is a request of its own, which has no bio. */
	if (bio->bi_opf & (REQ_FLAG(PREFLUSH) | REQ_FLAG(FUA)))
		update_address(&other_owners, disk, noted);
}

/* Leaves owner as it is if nobody was noted. */
static __always_inline void take_owner(struct block_owner *owner, struct request *rq,
				       struct gendisk *disk)
{
	struct bio *bio = rq->bio;
	struct submission *noted;

	if ((rq->cmd_flags & REQ_OP_MASK) == REQ_OP_FLUSH) {
		noted = lookup_address(&other_owners, disk);
		if (noted)
			*owner = noted->owner;
		return;
	}
	noted = find_submission(bio, false);
	if (!noted || noted->owner.submitter == BLOCK_SUBMITTER_UNKNOWN ||
	    noted->owner.sector_hash != sector_hash(bio))
		return;
	*owner = noted->owner;
	noted->owner.submitter = BLOCK_SUBMITTER_UNKNOWN;
	noted->claim.note = request_start_ns(rq) ? address_tag(disk) : 0;
}

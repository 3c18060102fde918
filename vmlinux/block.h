/* The block layer's types, as in vmlinux.h, and one accessor for each field that has moved. */
#pragma once

#include "vmlinux/vmlinux.h"

#define PF_WQ_WORKER  0x00000020
#define PF_KTHREAD    0x00200000
#define MINORBITS     20
#define REQ_OP_MASK   0xff
#define BLK_STS_AGAIN 12

enum req_op {
	REQ_OP_READ = 0,
	REQ_OP_WRITE = 1,
	REQ_OP_FLUSH = 2,
	REQ_OP_DISCARD = 3,
	REQ_OP_ZONE_APPEND, /* it was renumbered */
};

/* The name of enum req_op before 6.0. */
enum req_opf {
	REQ_OP_ZONE_APPEND___old,
};

enum req_flag_bits {
	__REQ_FUA,
	__REQ_PREFLUSH,
};

enum bpf_func_id___block {
	BPF_FUNC_get_current_task_btf___block = 158,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct blkcg {
	struct cgroup_subsys_state css;
};

struct blkcg_gq {
	struct blkcg *blkcg;
};

struct worker {
	char desc[24];
};

struct kthread {
	void *data;
};

struct task_struct___block {
	struct css_set *cgroups;
	void *worker_private;
	int *set_child_tid;
};

struct request_queue {
	const void *mq_ops;
	struct gendisk *disk;
};

struct gendisk {
	int major;
	int first_minor;
	char disk_name[32];
	struct request_queue *queue;
};

struct block_device {
	struct gendisk *bd_disk;
};

struct bvec_iter {
	__u64 bi_sector;
	unsigned int bi_size;
};

struct bio {
	struct block_device *bi_bdev;
	struct gendisk *bi_disk;
	unsigned int bi_opf;
	__u8 bi_status;
	struct bvec_iter bi_iter;
	void *bi_private;
	struct blkcg_gq *bi_blkg;
};

struct request {
	struct request_queue *q;
	struct gendisk *rq_disk;
	unsigned int cmd_flags;
	unsigned int __data_len;
	__u64 __sector;
	struct bio *bio;
	void *part;
	__u64 start_time_ns;
	void *end_io;
};

#pragma clang attribute pop

/* NULL for a controller's own queue. rq_disk went in 5.17. */
static __always_inline struct gendisk *request_disk(struct request *rq)
{
	return bpf_core_field_exists(rq->rq_disk) ? rq->rq_disk : rq->q->disk;
}

/* When it was made, or 0. With iostats off, start_time_ns may be left from its previous use. */
static __always_inline __u64 request_start_ns(struct request *rq)
{
	return rq->part ? rq->start_time_ns : 0;
}

/* bi_disk went in 5.12. */
static __always_inline struct gendisk *bio_disk(struct bio *bio)
{
	return bpf_core_field_exists(bio->bi_disk) ? bio->bi_disk : bio->bi_bdev->bd_disk;
}

/* Whether it was split from another bio of its device. Before 5.12 no probe sees such a one end. */
static __always_inline bool bio_is_piece(struct bio *bio)
{
	struct bio *parent;

	if (!bpf_core_field_exists(bio->bi_bdev))
		return false;
	parent = BPF_CORE_READ(bio, bi_private);
	return BPF_CORE_READ(parent, bi_bdev) == BPF_CORE_READ(bio, bi_bdev);
}

/* A load through a null pointer reads 0. */
static __always_inline struct cgroup *bio_cgroup(struct bio *bio)
{
	if (!bpf_core_field_exists(bio->bi_blkg))
		return NULL;
	return bio->bi_blkg->blkcg->css.cgroup;
}

static __always_inline __u32 op_zone_append(void)
{
	if (bpf_core_type_exists(enum req_opf))
		return bpf_core_enum_value(enum req_opf, REQ_OP_ZONE_APPEND___old);
	return bpf_core_enum_value(enum req_op, REQ_OP_ZONE_APPEND);
}

#define REQ_FLAG(name) (1U << bpf_core_enum_value(enum req_flag_bits, __REQ_##name))

/* From 5.11 the current task can be read by plain loads, at a tenth of a helper's cost. */
static __always_inline bool has_typed_task(void)
{
	return bpf_core_enum_value_exists(enum bpf_func_id___block,
					  BPF_FUNC_get_current_task_btf___block);
}

/* For a task with PF_WQ_WORKER. Until 5.17 a kernel thread kept its state in set_child_tid. */
static __always_inline struct worker *task_worker(struct task_struct___block *task)
{
	struct kthread *kthread;

	if (bpf_core_field_exists(task->worker_private))
		kthread = BPF_CORE_READ(task, worker_private);
	else
		kthread = (void *)BPF_CORE_READ(task, set_child_tid);
	return BPF_CORE_READ(kthread, data);
}

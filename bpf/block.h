/* What the block probes and user space share. */
#pragma once

#include <linux/types.h>

#include "bpf/histogram.h"
#include "bpf/loss.h"

#define BLOCK_NAME_WORDS	 4 /* of a disk's name */
#define BLOCK_COMM_SIZE		 16
#define BLOCK_MAX_DISK_FILTERS	 64
#define BLOCK_MAX_IN_FLIGHT	 65536
#define BLOCK_SIZE_CLASSES	 16 /* up to 512 B, up to 1 KiB, ... up to 8 MiB, and larger */
#define BLOCK_SMALLEST_SIZE_BITS 9
#define BLOCK_OP_MASK		 0xff /* of op_and_flags; the flags are the kernel's own */

enum block_op {
	BLOCK_READ,
	BLOCK_WRITE,
	BLOCK_FLUSH,
	BLOCK_DISCARD,
	BLOCK_OTHER,
};

/* Which owners are summed apart. In all but the first, the kernel's activities are too. */
enum block_grouping {
	BLOCK_BY_DEVICE,
	BLOCK_BY_KERNEL,
	BLOCK_BY_PROCESS,
	BLOCK_BY_CGROUP,
};

/* The tracepoints whose arguments moved in 5.11, and for some of them in 5.10.137. */
enum block_tracepoint {
	BLOCK_RQ_ISSUE,
	BLOCK_RQ_REQUEUE,
	BLOCK_GETRQ,
	BLOCK_BIO_FRONTMERGE,
	BLOCK_BIO_QUEUE,
	BLOCK_TRACEPOINTS
};

/* Padded with zeros, so that names compare as words. */
union block_name {
	char text[BLOCK_NAME_WORDS * sizeof(__u64)];
	__u64 words[BLOCK_NAME_WORDS];
};

struct block_disk_filter {
	union block_name name;
	union block_name
		mask; /* ones up to its end: some drivers leave what they like after that */
	__u64 first_sector;
	__u64 end_sector;
};

struct block_settings {
	__u64 slow_ns;	 /* requests that take this long are sent one by one; 0: none */
	__u64 cgroup;	 /* only its requests and its descendants' count; 0: all */
	__u32 cell_mask; /* a table has a power of two of cells; this is one less */
	__u32 disk_filter_count;
	__u8 subject_at[BLOCK_TRACEPOINTS]; /* which argument is the request or the bio */
	__u8 grouping;
	__u8 needs_owners;
	__u8 needs_cgroups;
	__u8 cgroups_are_v1;
	__u8 only_followed;
	__u8 send_followed;
	__u8 by_flags;
	__u8 with_total;
	__u8 with_pattern;
	struct block_disk_filter disk_filters[BLOCK_MAX_DISK_FILTERS];
};

/* Any other submitter is the kernel, and the number is a hash of what it was doing. */
enum block_submitter {
	BLOCK_SUBMITTER_UNKNOWN,
	BLOCK_SUBMITTER_PROCESS,
	BLOCK_SUBMITTER_KERNEL, /* this bit is set in every such hash */
};

struct block_owner {
	union {
		struct {
			__u32 submitter;
			__u8 followed;
			__u8 wanted;	   /* it passes the filters */
			__u16 sector_hash; /* tells this bio from an earlier one at its address */
		};
		__u64 head; /* all that is used when owners are not traced */
	};
	__u64 submitted_ns; /* 0 where the kernel notes that itself */
	__u64 cgroup;
	union {
		char comm[BLOCK_COMM_SIZE]; /* for a kworker, its work: "flush-8:0" */
		__u64 comm_words[2];
	};
	__u32 pid; /* 0 for the kernel, and outside our PID namespace */
	__u32 tid;
};

enum block_flight_state {
	BLOCK_IDLE,
	BLOCK_ISSUED,
	BLOCK_REQUEUED,
};

/* A request between its first issue and its last completion. */
struct block_flight {
	__u64 issued_ns;
	__u64 queue_ns; /* 0 if it is unknown, or there is no queue */
	__u64 sector;
	__u32 bytes;
	__u32 device; /* the kernel's number for it, or the index of the disk filter it passed */
	__u32 op_and_flags;
	__u8 state;
	__u8 failed : 1;
	__u8 requeued : 1;
	__u8 sequential;
	__u8 size_class;
	struct block_owner owner;
};

/* The head of an entry in an array that probes on any CPU share out among themselves. */
struct block_claim {
	__u64 tag; /* says whose the entry is; never 0 once it is somebody's */
	__u32 claimants;
	__u32 note; /* for the entry's own use */
};

/* Two cache lines, of which the second is touched only for owners. */
struct block_flight_entry {
	struct block_claim claim; /* all zero in the hash map */
	struct block_flight flight;
	__u64 padding[3];
};

/* The ring's one record. */
struct block_completion {
	__u64 completed_ns;
	struct block_flight flight;
	union block_name disk;
};

enum block_metric {
	BLOCK_DEVICE_TIME,
	BLOCK_QUEUE_TIME,
	BLOCK_TOTAL_TIME,
};

union block_cell_key {
	struct {
		__u64 owner; /* a pid or a cgroup's id, as the grouping asks */
		__u32 submitter;
		__u32 device;
		__u32 op_and_flags;
		__u16 cpu_plus_one;
		__u8 metric;
		__u8 octave;
	};
	__u64 words[3];
};

/*
 * One octave of one histogram, as one CPU saw it. User space empties it every second. It is laid
 * out by cache lines: a queue time touches two, and most device times three.
 */
struct block_cell {
	union block_cell_key key; /* its last word is written last, and is never 0 */
	__u32 claimants;
	__u32 busy;
	__u64 sum;
	__u64 min;
	__u64 max;
	__u64 bytes; /* this, sizes and the three counts only for BLOCK_DEVICE_TIME */

	__u32 steps[HISTOGRAM_STEPS];
	__u32 sizes[BLOCK_SIZE_CLASSES];

	__u32 errors;
	__u32 sequential;
	__u32 requeued;
	__u32 padding;
	union block_name disk;
	char comm[BLOCK_COMM_SIZE];
};

_Static_assert(sizeof(struct block_cell) % 64 == 0, "whole cache lines");
_Static_assert(sizeof(struct block_flight_entry) == 128, "whole cache lines");
_Static_assert(sizeof(union block_cell_key) == 24, "its words must cover it");
_Static_assert(sizeof(struct block_completion) == 128, "both sides must agree");

/* The loaded BPF object: its programs, and the tables and rings that it shares with us. */
#pragma once

#include "bpf/wire.h"
#include "trace/attach.h"
#include "trace/ring.h"
#include "trace/shards.h"

struct probes_options {
	size_t ring_size; /* a power of two */
	bool uprobe_multi;
	bool mappings; /* what is not needed is not loaded */
	bool pages;
	uint32_t shards; /* 0: by the number of CPUs */
};

struct probes {
	struct probes_options options;
	struct probes_bpf *bpf;
	struct probes_bpf *for_perf_events; /* if bpf is for uprobe_multi, and that will not do */
	struct process_slot *slots;
	struct rule_set *rules;
	struct quick_site *quick_sites;
	struct shard_plan shards;
	struct ring *events[1 + MAX_SHARDS]; /* the event ring, then its shards */
	size_t event_rings;
	struct ring *urgent;
	int urgent_fd; /* readable while that ring holds anything */
	int *links;    /* of tracepoints */
	struct {
		uint32_t key;
		int value;
	} * slot_by_pid;
	bool mapping_links_tried;
	int mapping_links_err;
};

/* Also attaches the probes on fork, exec and exit. Logs its errors. */
int probes_open(const struct probes_options *options, struct probes **out);
void probes_close(struct probes *probes);

/* A descriptor, or -1. */
int probes_uprobe_program(struct probes *probes, bool multi, bool at_return);

/* Idempotent. They slow every system call on the host a little, so only on demand. No logging. */
int probes_attach_mappings(struct probes *probes);

int probes_bind_slot(struct probes *probes, uint32_t pid, uint32_t slot);
void probes_unbind_slot(struct probes *probes, uint32_t pid);
/* -1 if it has none. */
int probes_find_slot(struct probes *probes, uint32_t pid);
int probes_set_site(struct probes *probes, const struct site_key *key,
		    const struct call_site *site);
void probes_clear_site(struct probes *probes, const struct site_key *key);
/* Whether the loader probe signalled this thread since it was last asked. */
bool probes_claim_signal(struct probes *probes, uint32_t tid);
/* How often the kernel has skipped one of the programs, where it counts that. */
uint64_t probes_missed(const struct probes *probes);

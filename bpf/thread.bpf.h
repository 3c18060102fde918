/* What the probes keep for each thread. Not for each CPU: a caller may sleep and wake elsewhere. */
#pragma once

#include "bpf/pid.bpf.h"
#include "bpf/wire.h"

#define READ_ONCE(x) (*(volatile typeof(x) *)&(x))
#define SEATS	     1024

/* A probed call that has not returned. Its arguments are gone by then, so they wait here. */
struct call {
	__u64 sp; /* at entry; 0 if there is no call */
	__u64 ip;
	__u64 return_address; /* only where no return probe replaces it */
	__u64 arguments[MAX_ARGUMENTS];
	struct call_site site;
};

/* The last free, which another may be nested in. */
struct last_free {
	__u64 address;
	__u64 ip;
	__u64 caller;
	__u32 function_size;
};

struct thread {
	__u64 ids;     /* what own_ids() gives, once it has been asked */
	__u32 pending; /* a bit for each level with a call */
	__u64 mapping_called_ns;
	struct last_free last_free;
	struct call calls[CALL_LEVELS];
};

/* An array look-up is inlined and a hash look-up is not, so a thread first tries for a seat. */
struct seat {
	__u64 users;
	__u32 owner;
	struct thread thread;
};

/* Weak, so that each file has the definition and the linker keeps one. */

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SEATS);
	__type(key, __u32);
	__type(value, struct seat);
} seats __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_THREADS);
	__type(key, __u32);
	__type(value, struct thread);
} unseated __weak SEC(".maps");

static __always_inline void unlock(__u64 *users)
{
	__sync_fetch_and_add(users, -1);
}

/* 5.10 has no atomic that returns a value. Of two rivals, both may back off. */
static __always_inline bool try_lock(__u64 *users)
{
	__sync_fetch_and_add(users, 1);
	if (READ_ONCE(*users) == 1)
		return true;
	unlock(users);
	return false;
}

/* Threads go by their id in the initial PID namespace. */
static __always_inline struct seat *seat_for(__u32 id)
{
	__u32 index = id % SEATS;

	return bpf_map_lookup_elem(&seats, &index);
}

static __always_inline struct thread *find_thread(void)
{
	__u32 id = bpf_get_current_pid_tgid();
	struct seat *seat = seat_for(id);

	return seat && seat->owner == id ? &seat->thread : bpf_map_lookup_elem(&unseated, &id);
}

/* Makes room for the calling thread, if there is any. */
int add_thread(void);

static __always_inline void remove_thread(__u32 id)
{
	struct seat *seat = seat_for(id);

	if (seat && seat->owner == id) {
		seat->owner = 0;
		unlock(&seat->users);
	} else {
		bpf_map_delete_elem(&unseated, &id);
	}
}

/* As bpf_get_current_pid_tgid(), in our PID namespace. */
__u64 namespaced_ids(void);

static __always_inline __u64 own_ids(void)
{
	return pid_namespace == INITIAL_PID_NAMESPACE ? bpf_get_current_pid_tgid()
						      : namespaced_ids();
}

static __always_inline __u32 own_pid(void)
{
	return own_ids() >> 32;
}

static __always_inline __u32 own_tid(void)
{
	return own_ids();
}

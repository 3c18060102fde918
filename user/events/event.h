/*
 * The one stream: what a tracer produces, a capture stores and the model consumes.
 *
 * Events come in causal order, so a free never passes its allocation. Times may step back a
 * little between threads, and by up to a second for block I/O. Ids count from 1, without gaps,
 * and are defined before they are used. Strings are never NULL, may hold any bytes, and like
 * arrays last only for the call that delivers them.
 *
 * Captures store the numbers of these enums: add at the end, and never reuse one.
 */
#pragma once

#include <stdint.h>

#include "bpf/loss.h"

#define STACK_UNKNOWN  0    /* the stack was lost, or there was no room for it */
#define DOMAIN_GLOBAL  0    /* of marks and regions that name no domain */
#define DEVICE_HOST    (-1) /* host memory */
#define DEVICE_UNKNOWN (-2) /* device memory, of a call that does not name its device */

enum event_kind {
	EVENT_START,
	EVENT_STOP, /* no fields; the last event of a recording that ended cleanly */
	EVENT_LOSS,
	EVENT_NOTICE,
	EVENT_PROCESS,
	EVENT_EXEC, /* uses .process; every block of the process is gone */
	EVENT_EXIT,
	EVENT_THREAD,
	EVENT_RSS,
	EVENT_MODULE,
	EVENT_FRAME,
	EVENT_SYMBOL,
	EVENT_STACK,
	EVENT_ALLOCATOR,
	EVENT_WINDOW,
	EVENT_ALLOC,
	EVENT_FREE,
	EVENT_FREE_UNDONE, /* uses .free; this thread's last tentative free did not happen */
	EVENT_MAP,	   /* uses .alloc; replaces whatever its range held */
	EVENT_UNMAP,
	EVENT_DOMAIN,
	EVENT_MARK,
	EVENT_RANGE_START,	 /* uses .mark */
	EVENT_RANGE_END,	 /* uses .mark, without text and stream */
	EVENT_HEAP_REGISTER,	 /* uses .region, without heap and stack */
	EVENT_HEAP_UNREGISTER,	 /* uses .release, by handle */
	EVENT_REGION_REGISTER,	 /* uses .region */
	EVENT_REGION_UNREGISTER, /* uses .release */
	EVENT_DISK,
	EVENT_IO,
	EVENT_IO_INTERVAL,
	EVENT_ALLOC_FAILED, /* uses .alloc, without address; not sent for the heap */
	EVENT_POOL_TOTALS,
	EVENT_CARRY, /* no fields; the state of an earlier capture is restated at this time */
	EVENT_CARRIED_POOL,
	EVENT_CARRIED_BLOCK,
	EVENT_CARRIED_SITE,
	EVENT_INHERITED, /* uses .alloc; a sampled heap block from before the capture */
	EVENT_KINDS
};

/* Layers nest: a framework's blocks lie in a driver's. They are never added up. */
enum layer {
	LAYER_MAPPING, /* address space, which need not be resident */
	LAYER_HEAP,
	LAYER_DRIVER,
	LAYER_RUNTIME,
	LAYER_FRAMEWORK, /* MSTX domains are here too */
	LAYER_RESIDENT,	 /* anonymous pages, by who first touched them */
};

enum notice_topic {
	NOTICE_GENERAL,
	NOTICE_MEMORY, /* belongs beside the pools: some memory is not seen */
	NOTICE_IO,     /* belongs beside the I/O table: some I/O is not seen */
};

enum exit_cause {
	EXIT_BY_CALL,	/* code is the status */
	EXIT_BY_SIGNAL, /* code is the signal */
	EXIT_BY_OOM_KILL,
};

enum io_op {
	IO_READ,
	IO_WRITE,
	IO_FLUSH,
	IO_DISCARD,
	IO_OTHER,
	IO_OPS
};

struct u32_list {
	const uint32_t *items;
	uint32_t count;
};

struct u64_list {
	const uint64_t *items;
	uint32_t count;
};

/* The first event, at time 0. */
struct event_start {
	uint64_t unix_ns;
	const char *host;
	const char *kernel;
	const char *version;
};

/* `count` more events were lost. pid 0: of any process, or of none. */
struct event_loss {
	uint32_t cause;	    /* enum loss_cause */
	uint32_t source;    /* enum loss_source */
	uint32_t allocator; /* with SOURCE_ALLOCATOR */
	uint64_t count;
};

/* A sentence that the reader of the results must see, with its remedy. */
struct event_notice {
	uint32_t topic; /* enum notice_topic */
	const char *text;
};

/* Tracing of pid begins. A pid that comes again is a new process. */
struct event_process {
	uint64_t start_ns;   /* when it was born, since the host booted */
	uint32_t parent_pid; /* if it is a child of a traced process, else 0 */
	uint32_t from_birth; /* nothing it allocated predates the capture */
	const char *name;
	const char *command_line;
	uint32_t inner_pid;    /* as the process itself sees it */
	const char *addresses; /* the IPv4 addresses of its network namespace, between spaces */
};

/* The process is gone; its pools keep the state they had. */
struct event_exit {
	uint32_t cause; /* enum exit_cause */
	uint32_t code;
};

struct event_thread {
	const char *name;
};

/* Sampled ten times a second while the process lives. */
struct event_rss {
	uint64_t anonymous_bytes;
	uint64_t file_bytes;
	uint64_t shared_bytes;
};

struct event_module {
	uint32_t id;
	const char *path;
	const char *build_id; /* hexadecimal, or empty */
};

/* A return address: as the module's ELF file numbers it, or absolute if module is 0. */
struct event_frame {
	uint32_t id;
	uint32_t module;
	uint64_t address;
};

/*
 * One name of a frame; it has several, innermost first, where functions were inlined. Names are
 * looked up in the background, so they come any time after their frame. Unknown parts are empty.
 */
struct event_symbol {
	uint32_t frame;
	uint32_t line;
	const char *function;
	const char *file;
};

/* No two stacks are equal. Frames run outwards from the allocator's caller. */
struct event_stack {
	uint32_t id;
	uint32_t truncated;
	struct u32_list frames;
};

/* A family of functions that hand out memory. It makes one pool per process and device. */
struct event_allocator {
	uint32_t id;
	uint32_t layer; /* enum layer */
	const char *name;
};

/*
 * The allocator's probes went on or came off in this process. They are not said to come off when
 * the process exits or the recording stops. The first opening announces the pool.
 */
struct event_window {
	uint32_t allocator;
	uint32_t open;
	/* Unless 0, only a sample of the blocks follows: one in this many bytes. Such a pool ends
	 * at an exec, as the next program may not be sampled. */
	uint32_t sample_period;
};

struct event_alloc {
	uint32_t allocator;
	uint32_t stack;
	int32_t device;
	uint32_t driver_tag; /* the Ascend driver's space << 8 | module, plus 1; else 0 */
	uint64_t address;
	uint64_t size;
};

struct event_free {
	uint32_t allocator;
	uint32_t tentative; /* by realloc, or another call that can still fail */
	uint64_t address;
};

/* Sent at return: another thread may already have mapped the range again, and keeps it. */
struct event_unmap {
	uint32_t allocator;
	uint32_t replaced; /* a file was mapped over it, so finding nothing there is no news */
	uint64_t address;
	uint64_t size;
	uint64_t called_ns; /* only ranges mapped until then are removed */
};

/* Domains of one name share an id, across processes. */
struct event_domain {
	uint32_t id;
	const char *name;
};

/* With range_id 0, an end belongs to the innermost such range that its thread has open. */
struct event_mark {
	uint32_t domain;
	uint32_t nvtx; /* else MSTX */
	uint64_t range_id;
	uint64_t stream;
	const char *text;
};

/* Handles are 0 where no tool hands them out. `heap` may be garbage in a framework's domain. */
struct event_region {
	uint32_t domain;
	uint32_t stack;
	int32_t device;
	uint32_t inherited; /* registered before the capture, and told by the hook library */
	uint64_t address;
	uint64_t size;
	uint64_t handle;
	uint64_t heap;
};

struct event_release {
	uint32_t domain;
	uint32_t by_handle; /* as the caller said; a framework's domain decides for itself */
	uint64_t reference;
	uint32_t may_be_untold; /* the region went while the hook's list of them was being read */
};

struct event_disk {
	uint32_t id;
	const char *name;
};

/* A request of a traced process. The event's time is its completion; its tid, the submitter. */
struct event_io {
	uint32_t disk;
	uint32_t op; /* enum io_op */
	uint32_t failed;
	uint64_t sector;
	uint64_t bytes;
	uint64_t queue_ns;
	uint64_t device_ns;
};

/* Requests completed since the last such event, whoever made them, summed in the kernel. */
struct event_io_interval {
	uint32_t disk;
	uint32_t op;
	uint32_t kernel_only; /* the part that no process submitted, else all of the disk's */
	uint64_t bytes;
	uint64_t errors;
	struct u64_list device_ns; /* packed histograms */
	struct u64_list queue_ns;
};

/* An allocator's own account of a pool, which includes what predates the capture. */
struct event_pool_totals {
	uint32_t allocator;
	int32_t device;
	uint64_t allocated_bytes;
	uint64_t reserved_bytes;
};

/* A pool of an earlier capture, of the allocator or else the domain. Its blocks and sites follow.
 */
struct event_carried_pool {
	uint32_t allocator;
	uint32_t domain;
	int32_t device;
	uint32_t device_is_guess;
	uint32_t steps_begun;
	uint32_t steps_ended;
	uint32_t steps_ended_at_close;
	struct u64_list counts; /* as model/carry.c lists them */
};

enum carried_kind {
	CARRIED_BLOCK,
	CARRIED_INHERITED,
	CARRIED_MAPPING,
};

struct event_carried_block {
	uint32_t kind; /* enum carried_kind */
	uint32_t stack;
	uint32_t step;
	uint32_t driver_tag;
	uint64_t address;
	uint64_t size;
	uint64_t handle;
	uint64_t born_ns;
	const char *owner; /* the names of its ranges, each followed by a unit separator */
	const char *operator_name;
	uint64_t heap; /* that a region names */
};

/* From `shrank` on, it is a struct history. */
struct event_carried_site {
	uint64_t allocs;
	uint64_t allocated_bytes;
	uint64_t allocated_doubt; /* see model/estimate.h */
	uint32_t stack;
	uint32_t inherited;
	uint32_t shrank;
	uint32_t span_shift;
	uint64_t start_ns;
	uint64_t changed_ns;
	struct u64_list floors;
};

struct event {
	uint32_t kind; /* enum event_kind */
	uint32_t pid;  /* as tideline's PID namespace numbers it; 0 if none applies */
	uint32_t tid;
	uint64_t time_ns; /* since the start */
	union {
		struct event_start start;
		struct event_loss loss;
		struct event_notice notice;
		struct event_process process;
		struct event_exit exit;
		struct event_thread thread;
		struct event_rss rss;
		struct event_module module;
		struct event_frame frame;
		struct event_symbol symbol;
		struct event_stack stack;
		struct event_allocator allocator;
		struct event_window window;
		struct event_alloc alloc;
		struct event_free free;
		struct event_unmap unmap;
		struct event_domain domain;
		struct event_mark mark;
		struct event_region region;
		struct event_release release;
		struct event_disk disk;
		struct event_io io;
		struct event_io_interval io_interval;
		struct event_pool_totals pool_totals;
		struct event_carried_pool carried_pool;
		struct event_carried_block carried_block;
		struct event_carried_site carried_site;
	};
};

/* Where a producer delivers its events. */
struct event_sink {
	void (*deliver)(void *context, const struct event *event);
	void *context;
};

static inline void event_deliver(const struct event_sink *sink, const struct event *event)
{
	sink->deliver(sink->context, event);
}

/* A stage between a producer and a sink, which may drop events and add others. */
struct event_filter {
	void (*pass)(void *context, const struct event *event, const struct event_sink *next);
	void *context;
};

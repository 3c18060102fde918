/*
 * Times block requests from issue to completion, and sums them in the kernel.
 *
 * The sums are sparse: there is a cell for each octave of each histogram that is in use, so any
 * number of disks and any latency fit in a fixed space. Linux 5.10 has no compare-and-swap for an
 * exact minimum and maximum, so each CPU takes cells of its own, and no two writers meet. There
 * are two tables of cells: user space swaps them, which waits for running probes, and then reads
 * the idle one. Every request thus falls in exactly one interval.
 *
 * The tables that every request touches are arrays, hashed here: the verifier inlines their
 * lookups, where a hash map's would cost more than all the rest.
 *
 * Device-mapper, md and zram have no requests. Their bios are timed from submission instead.
 */
#include "bpf/block_owner.bpf.h"

#define REQUEST_BITS	 15
#define STREAM_BITS	 12
#define MAX_STREAM_TRIES 4
#define MAX_CELL_TRIES	 16

char LICENSE[] SEC("license") = "GPL";

const volatile __u32 pid_namespace;
const volatile struct block_settings settings;

__u64 live_since_ns;   /* when the last probe was attached; until then, the end of time */
__u64 begun_too_early; /* completions of requests that were issued before that */
__u64 losses[LOSS_CAUSES];
__u64 losses_of_followed[LOSS_CAUSES]; /* a part of those */
__u32 first_cell;		       /* of the table that is in use */
bool flights_overflowed;
bool detaching;

/* A queue reuses its requests, so one that has claimed a place here keeps it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << REQUEST_BITS);
	__type(key, __u32);
	__type(value, struct block_flight_entry);
} kept_flights SEC(".maps");

/* By address, while they are in flight: bios, and requests whose place was taken. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, BLOCK_MAX_IN_FLIGHT);
	__type(key, __u64);
	__type(value, struct block_flight_entry);
} other_flights SEC(".maps");

/* One device's requests of one operation. */
struct stream {
	struct block_claim claim;
	__u64 next_sector;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << STREAM_BITS);
	__type(key, __u32);
	__type(value, struct stream);
} streams SEC(".maps");

/* Both tables, one after the other. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* set by the number of CPUs */
	__type(key, __u32);
	__type(value, struct block_cell);
} cells SEC(".maps");

/* No probe uses these. User space updates the map of maps, which waits for running programs. */
struct token {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} fence_token SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct token);
} fence SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 8 << 20);
} completions SEC(".maps");

/* owner is NULL if only the sums have lost it. */
static __always_inline void count_loss(enum loss_cause cause, const struct block_owner *owner)
{
	if (cause == LOSS_PROBE_MISSED && detaching)
		return;
	if (owner && owner->submitter != BLOCK_SUBMITTER_UNKNOWN && !owner->wanted)
		return;
	__sync_fetch_and_add(&losses[cause], 1);
	if (owner && owner->followed)
		__sync_fetch_and_add(&losses_of_followed[cause], 1);
}

/* The nth place to try for a hash, among the 2^bits entries of an array that begin at first. */
static __always_inline void *place_in(void *array, __u32 first, __u32 bits, __u64 hash, __u32 nth)
{
	__u64 mixed = hash * BLOCK_HASH_FACTOR;
	__u32 index;

	mixed = (mixed ^ mixed >> 32) * (BLOCK_HASH_FACTOR * (2 * nth + 1));
	index = first + (mixed >> (64 - bits));
	return bpf_map_lookup_elem(array, &index);
}

/*
 * Takes a free entry, with no more than the atomic add of 5.10: whoever reads 1 after adding came
 * first, and all others read more. When two meet, both may fail, and the entry stays unused.
 */
static __always_inline bool try_claim(struct block_claim *claim)
{
	if (claim->claimants)
		return false;
	__sync_fetch_and_add(&claim->claimants, 1);
	return *(volatile __u32 *)&claim->claimants == 1;
}

/* The verifier wants constant offsets into ctx, so the compiler must not merge these loads. */
static __always_inline void *subject(__u64 *ctx, enum block_tracepoint tracepoint)
{
	void *argument;

	if (settings.subject_at[tracepoint] == 0)
		asm volatile("%0 = *(u64 *)(%1 + 0)" : "=r"(argument) : "r"(ctx));
	else if (settings.subject_at[tracepoint] == 1)
		asm volatile("%0 = *(u64 *)(%1 + 8)" : "=r"(argument) : "r"(ctx));
	else
		asm volatile("%0 = *(u64 *)(%1 + 16)" : "=r"(argument) : "r"(ctx));
	return argument;
}

static __always_inline __u32 op_and_flags(__u32 kernel_flags, __u32 bytes)
{
	__u32 op = kernel_flags & REQ_OP_MASK, flags = kernel_flags & ~REQ_OP_MASK;

	if (op == REQ_OP_READ)
		return flags | BLOCK_READ;
	if (op == REQ_OP_WRITE) /* a bio asks for a flush with an empty write */
		return flags | (bytes ? BLOCK_WRITE : BLOCK_FLUSH);
	if (op == REQ_OP_FLUSH)
		return flags | BLOCK_FLUSH;
	if (op == REQ_OP_DISCARD)
		return flags | BLOCK_DISCARD;
	return flags | (op == op_zone_append() ? BLOCK_WRITE : BLOCK_OTHER);
}

/* Filters go by name, as a multipath NVMe's paths show no number. */
static __noinline bool passes_a_filter(struct gendisk *disk, struct block_flight *flight)
{
	union block_name name = {};

	/* As a string: some drivers leave what they like after its end. */
	bpf_core_read_str(&name, sizeof(name), &disk->disk_name);
	for (__u32 i = 0; i < BLOCK_MAX_DISK_FILTERS && i < settings.disk_filter_count; i++) {
		const volatile struct block_disk_filter *filter = &settings.disk_filters[i];
		__u64 difference = 0;

		for (int word = 0; word < BLOCK_NAME_WORDS; word++)
			difference |= name.words[word] ^ filter->name.words[word];
		/* A flush has no place: it holds up every partition. */
		if (!difference && (!flight->bytes || (flight->sector >= filter->first_sector &&
						       flight->sector < filter->end_sector))) {
			flight->device = i;
			return true;
		}
	}
	return false;
}

/* Sets flight->device. */
static __always_inline bool disk_is_wanted(struct gendisk *disk, struct block_flight *flight)
{
	if (settings.disk_filter_count)
		return passes_a_filter(disk, flight);
	flight->device = disk->major << MINORBITS | disk->first_minor;
	return true;
}

/* Past some thousand streams, a new one may find no place, and is then never sequential. */
static __always_inline bool is_sequential(const struct block_flight *flight)
{
	__u64 tag = (__u64)flight->device << 32 | ((flight->op_and_flags & BLOCK_OP_MASK) + 1);

	if (!settings.with_pattern || !flight->bytes || !flight->owner.wanted)
		return false;
	for (__u32 nth = 0; nth < MAX_STREAM_TRIES; nth++) {
		struct stream *stream = place_in(&streams, 0, STREAM_BITS, tag, nth);
		bool follows;

		if (!stream)
			break;
		if (stream->claim.tag == tag) {
			follows = stream->next_sector == flight->sector;
		} else if (try_claim(&stream->claim)) {
			stream->claim.tag = tag;
			follows = false;
		} else {
			continue;
		}
		stream->next_sector = flight->sector + (flight->bytes >> 9);
		return follows;
	}
	return false;
}

/* Summing */

static __always_inline void label_cell(struct block_cell *cell, const union block_cell_key *key,
				       const struct block_flight *flight, struct gendisk *disk)
{
	cell->key = *key;
	cell->min = ~0ULL;
	bpf_core_read(&cell->disk, sizeof(cell->disk), &disk->disk_name);
	__builtin_memcpy(cell->comm, flight->owner.comm, sizeof(cell->comm));
	barrier();
	cell->claim.tag = key->words[2];
}

/*
 * A cell that is busy belongs to a probe that this one has interrupted. Then the key gets a second
 * cell, which does no harm, as user space adds cells up anyway.
 */
static __always_inline struct block_cell *take_cell(__u32 table, const union block_cell_key *key,
						    const struct block_flight *flight,
						    struct gendisk *disk)
{
	__u64 hash = (key->words[0] * BLOCK_HASH_FACTOR + key->words[1]) * BLOCK_HASH_FACTOR +
		     (key->words[2] ^ key->words[2] >> 29);

	for (__u32 nth = 0; nth < MAX_CELL_TRIES; nth++) {
		struct block_cell *cell = place_in(&cells, table, settings.cell_bits, hash, nth);

		if (!cell)
			break;
		if ((cell->claim.tag ^ key->words[2]) | (cell->key.words[0] ^ key->words[0]) |
		    (cell->key.words[1] ^ key->words[1]) | cell->claim.busy) {
			if (!try_claim(&cell->claim))
				continue;
			label_cell(cell, key, flight, disk);
		}
		cell->claim.busy = true;
		barrier();
		return cell;
	}
	return NULL;
}

static __always_inline void release_cell(struct block_cell *cell)
{
	barrier();
	cell->claim.busy = false;
}

static __always_inline void add_pattern(struct block_cell *cell, const struct block_flight *flight)
{
	__u64 sectors = flight->bytes ? (flight->bytes - 1) >> BLOCK_SMALLEST_SIZE_BITS : 0;
	__u64 size_class = histogram_log2(2 * sectors);

	barrier_var(size_class);
	if (size_class >= BLOCK_SIZE_CLASSES)
		size_class = BLOCK_SIZE_CLASSES - 1;
	cell->sizes[size_class]++;
	cell->sequential += flight->sequential;
	cell->requeued += flight->requeued;
}

/* Adds ns to the histogram of key->metric. A flight that was never issued is only an error. */
static __always_inline void add_time(__u32 table, union block_cell_key *key,
				     const struct block_flight *flight, struct gendisk *disk,
				     __u64 ns)
{
	__u32 index = histogram_index(ns);
	struct block_cell *cell;

	key->octave = index / HISTOGRAM_STEPS;
	cell = take_cell(table, key, flight, disk);
	if (!cell) {
		count_loss(LOSS_TABLE_FULL, NULL);
		return;
	}
	if (key->metric == BLOCK_DEVICE_TIME)
		cell->errors += flight->failed;
	if (flight->issued_ns) {
		cell->steps[index % HISTOGRAM_STEPS]++;
		cell->sum += ns;
		if (ns < cell->min)
			cell->min = ns;
		if (ns > cell->max)
			cell->max = ns;
		if (key->metric == BLOCK_DEVICE_TIME) {
			cell->bytes += flight->bytes;
			if (settings.with_pattern)
				add_pattern(cell, flight);
		}
	}
	release_cell(cell);
}

static __always_inline void sum_flight(const struct block_flight *flight, struct gendisk *disk,
				       __u64 device_ns)
{
	union block_cell_key key = {
		.device = flight->device,
		.op_and_flags = flight->op_and_flags & (settings.by_flags ? ~0U : BLOCK_OP_MASK),
		.cpu_plus_one = bpf_get_smp_processor_id() + 1,
		.metric = BLOCK_DEVICE_TIME,
	};
	__u32 table =
		*(volatile __u32 *)&first_cell; /* once, so that all its times stay together */

	if (settings.grouping != BLOCK_BY_DEVICE)
		key.submitter = flight->owner.submitter;
	if (settings.grouping == BLOCK_BY_PROCESS)
		key.owner = flight->owner.pid;
	if (settings.grouping == BLOCK_BY_CGROUP)
		key.owner = flight->owner.cgroup;

	add_time(table, &key, flight, disk, device_ns);
	if (flight->queue_ns) {
		key.metric = BLOCK_QUEUE_TIME;
		add_time(table, &key, flight, disk, flight->queue_ns);
	}
	if (settings.with_total) {
		key.metric = BLOCK_TOTAL_TIME;
		add_time(table, &key, flight, disk, flight->queue_ns + device_ns);
	}
}

static __always_inline void send_flight(const struct block_flight *flight, struct gendisk *disk,
					__u64 now)
{
	struct block_completion *record = bpf_ringbuf_reserve(&completions, sizeof(*record), 0);

	if (!record) {
		count_loss(LOSS_RING_FULL, &flight->owner);
		return;
	}
	record->completed_ns = now;
	record->flight = *flight;
	bpf_core_read(&record->disk, sizeof(record->disk), &disk->disk_name);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

/* Flights */

/* With may_claim, it takes the request's place in kept_flights if that is free. */
static __always_inline struct block_flight_entry *find_request(struct request *rq, bool may_claim)
{
	/* The one way of making a number of a pointer that the verifier allows. */
	__u64 tag = (void *)rq - (void *)&settings;
	struct block_flight_entry *entry = place_in(&kept_flights, 0, REQUEST_BITS, tag, 0);

	if (!entry || entry->claim.tag == tag)
		return entry;
	if (may_claim && try_claim(&entry->claim)) {
		entry->claim.tag = tag;
		return entry;
	}
	return lookup_address(&other_flights, rq);
}

/* entry is what the tables have for this address, if anything. False if they are full. */
static __always_inline bool begin_flight(void *address, struct block_flight_entry *entry,
					 struct block_flight_entry *fresh)
{
	fresh->flight.state = BLOCK_ISSUED;
	fresh->flight.sequential = is_sequential(&fresh->flight);
	if (!entry)
		return !update_address(&other_flights, address, fresh);
	/* Its previous use never completed, that we saw. */
	if (entry->flight.state != BLOCK_IDLE && entry->flight.owner.wanted)
		count_loss(LOSS_PROBE_MISSED, &entry->flight.owner);
	entry->flight = fresh->flight;
	return true;
}

static __always_inline void drop_flight(void *address, struct block_flight_entry *entry)
{
	entry->flight.state = BLOCK_IDLE;
	if (!entry->claim.tag)
		bpf_map_delete_elem(&other_flights, &address);
}

static __always_inline void count_flight(const struct block_flight *flight, struct gendisk *disk)
{
	__u64 now = bpf_ktime_get_ns(), device_ns = now - flight->issued_ns;

	if (!flight->owner.wanted)
		return;
	if (now < flight->issued_ns) {
		count_loss(LOSS_BAD_TIME, &flight->owner);
		return;
	}
	sum_flight(flight, disk, device_ns);
	if ((settings.send_followed && flight->owner.followed) ||
	    (settings.slow_ns && flight->queue_ns + device_ns >= settings.slow_ns))
		send_flight(flight, disk, now);
}

/* Requests */

/* Fills all of a zeroed flight but its times. False if its disk is of no interest. */
static __always_inline bool describe_request(struct block_flight *flight, struct request *rq)
{
	struct gendisk *disk = request_disk(rq);

	flight->sector = rq->__sector;
	flight->bytes = rq->__data_len;
	flight->op_and_flags = op_and_flags(rq->cmd_flags, flight->bytes);
	if (!disk || !disk_is_wanted(disk, flight))
		return false;
	flight->owner.wanted = !settings.only_followed && !settings.cgroup;
	if (settings.needs_owners)
		take_owner(&flight->owner, rq);
	return true;
}

/* Whether a filter has turned the request away only because its submission was missed. */
static __always_inline bool might_be_wanted(const struct block_flight *flight, struct request *rq)
{
	/* Commands to the driver and device-mapper's clones have no submission to miss. */
	return !flight->owner.wanted && flight->owner.submitter == BLOCK_SUBMITTER_UNKNOWN &&
	       !rq->end_io && (flight->op_and_flags & BLOCK_OP_MASK) != BLOCK_OTHER &&
	       request_start_ns(rq) > live_since_ns;
}

SEC("tp_btf/block_getrq")
int request_made(__u64 *ctx)
{
	note_owner(subject(ctx, BLOCK_GETRQ));
	return 0;
}

/* The merged bio becomes the request's first, by which its owner is found. */
SEC("tp_btf/block_bio_frontmerge")
int bio_prepended(__u64 *ctx)
{
	note_owner(subject(ctx, BLOCK_BIO_FRONTMERGE));
	return 0;
}

SEC("tp_btf/block_rq_issue")
int request_issued(__u64 *ctx)
{
	struct request *rq = subject(ctx, BLOCK_RQ_ISSUE);
	struct block_flight_entry *entry = find_request(rq, true), fresh = {};
	__u64 made_ns;

	/* The clock runs on from the first issue, or the retry would be hidden. */
	if (entry && entry->flight.state == BLOCK_REQUEUED) {
		entry->flight.state = BLOCK_ISSUED;
		return 0;
	}
	if (!describe_request(&fresh.flight, rq))
		return 0;
	if (might_be_wanted(&fresh.flight, rq))
		count_loss(LOSS_PROBE_MISSED, NULL);
	/* block_rq_insert would cost another probe, and is skipped on direct dispatch. */
	made_ns = request_start_ns(rq);
	if (!made_ns && rq->bio)
		made_ns = fresh.flight.owner.submitted_ns;
	fresh.flight.issued_ns = bpf_ktime_get_ns();
	if (made_ns && made_ns < fresh.flight.issued_ns)
		fresh.flight.queue_ns = fresh.flight.issued_ns - made_ns;
	if (!begin_flight(rq, entry, &fresh))
		flights_overflowed = true; /* its completion will count the loss */
	return 0;
}

SEC("tp_btf/block_rq_requeue")
int request_requeued(__u64 *ctx)
{
	struct request *rq = subject(ctx, BLOCK_RQ_REQUEUE);
	struct block_flight_entry *entry = find_request(rq, false);

	if (entry && entry->flight.state == BLOCK_ISSUED) {
		entry->flight.state = BLOCK_REQUEUED;
		entry->flight.requeued = true;
	}
	return 0;
}

/* The last completion of a request whose issue was not seen. */
static __always_inline void count_stray(struct request *rq, bool failed, bool seen_before)
{
	struct block_flight flight = { .failed = failed };

	/* Those who wait for a flush complete too, and a write in a flush sequence does twice. */
	if (!rq->__data_len && (rq->cmd_flags & REQ_OP_MASK) != REQ_OP_FLUSH)
		return;
	if (!describe_request(&flight, rq))
		return;
	if (failed) { /* as by a disk that has gone offline */
		if (flight.owner.wanted)
			sum_flight(&flight, request_disk(rq), 0);
	} else if (flights_overflowed) {
		count_loss(LOSS_TABLE_FULL, &flight.owner);
	} else if (seen_before || request_start_ns(rq) > live_since_ns) {
		count_loss(LOSS_PROBE_MISSED, &flight.owner);
	} else {
		__sync_fetch_and_add(&begun_too_early, 1);
	}
}

SEC("tp_btf/block_rq_complete")
int request_completed(__u64 *ctx)
{
	struct request *rq = (void *)ctx[0];
	bool failed = ctx[1] != 0, is_last = (__u32)ctx[2] >= rq->__data_len;
	struct block_flight_entry *entry = find_request(rq, false);

	/* Made after it was issued: the entry is of an earlier use, whose end was missed too. */
	if (entry && entry->flight.state != BLOCK_IDLE &&
	    rq->start_time_ns > entry->flight.issued_ns) {
		count_loss(LOSS_PROBE_MISSED, &entry->flight.owner);
		entry->flight.state = BLOCK_IDLE;
	}
	if (!entry || entry->flight.state == BLOCK_IDLE) {
		if (is_last)
			count_stray(rq, failed, entry != NULL);
		return 0;
	}
	entry->flight.failed |= failed;
	if (is_last) {
		count_flight(&entry->flight, request_disk(rq));
		drop_flight(rq, entry);
	}
	return 0;
}

/* Bios */

/* A multipath NVMe namespace passes its bios to a path, which completes them as requests. */
static __always_inline bool times_its_bios(struct gendisk *disk)
{
	const char *name = disk->disk_name;

	return !disk->queue->mq_ops &&
	       !(name[0] == 'n' && name[1] == 'v' && name[2] == 'm' && name[3] == 'e');
}

static __noinline void begin_bio(struct bio *bio, struct gendisk *disk)
{
	struct block_flight_entry fresh = {};
	struct block_flight *flight = &fresh.flight;

	flight->sector = bio->bi_iter.bi_sector;
	flight->bytes = bio->bi_iter.bi_size;
	flight->op_and_flags = op_and_flags(bio->bi_opf, flight->bytes);
	if (!disk_is_wanted(disk, flight))
		return;
	flight->owner.wanted = true;
	if (settings.needs_owners)
		describe_submitter(&flight->owner, bio);
	flight->issued_ns = bpf_ktime_get_ns();
	if (!begin_flight(bio, lookup_address(&other_flights, bio), &fresh))
		count_loss(LOSS_TABLE_FULL, &flight->owner);
}

SEC("tp_btf/block_bio_queue")
int bio_queued(__u64 *ctx)
{
	struct bio *bio = subject(ctx, BLOCK_BIO_QUEUE);
	struct gendisk *disk = bio_disk(bio);

	if (times_its_bios(disk))
		begin_bio(bio, disk);
	return 0;
}

SEC("tp_btf/block_bio_complete")
int bio_completed(__u64 *ctx)
{
	struct bio *bio = (void *)ctx[1];
	struct block_flight_entry *entry = lookup_address(&other_flights, bio);
	struct gendisk *disk = bio_disk(bio);
	struct block_flight ending = {};

	/* The pieces of a split bio complete without having been queued. */
	if (!entry || entry->flight.state == BLOCK_IDLE)
		return 0;
	ending.sector = entry->flight.sector;
	ending.bytes = entry->flight.bytes;
	if (!disk_is_wanted(disk, &ending) || ending.device != entry->flight.device) {
		count_loss(LOSS_PROBE_MISSED,
			   &entry->flight.owner);     /* it was passed on to another disk */
	} else if (bio->bi_status != BLK_STS_AGAIN) { /* which is a refusal to wait, and retried */
		entry->flight.failed = bio->bi_status != 0;
		count_flight(&entry->flight, disk);
	}
	drop_flight(bio, entry);
	return 0;
}

/*
 * Times block requests from issue to completion, and sums them in the kernel.
 *
 * The sums are sparse: there is a cell for each octave of each histogram that is in use, so any
 * number of disks and any latency fit in a fixed space. Linux 5.10 has no compare-and-swap for an
 * exact minimum and maximum, so each CPU takes cells of its own, and no two writers meet. There
 * are two tables of cells: user space swaps them, which waits for running probes, and then reads
 * the idle one. Every request thus falls in exactly one interval.
 *
 * A probe mostly runs from a cold cache, so what is rare is kept out of line, in __noinline
 * functions.
 *
 * Device-mapper, md and zram have no requests. Their bios are timed from submission instead.
 */
#include "bpf/block_owner.bpf.h"

#define REQUEST_SIZE_BITS 8
#define STREAM_BITS	  12
#define MAX_STREAM_TRIES  4
#define MAX_CELL_TRIES	  16
#define USUAL_OCTAVES	  24 /* up to a quarter of a second */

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
bool bios_watched_late; /* bio_queued waits, or has waited, for the first volume */

/* By request. Mappable only because that aligns it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1 << SLOT_BITS);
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

/* Never read: it only wakes user space, when bio_queued should have been attached. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1); /* set to a page */
} doorbell SEC(".maps");

/* owner is NULL if only the sums have lost it. */
static __noinline void count_loss(enum loss_cause cause, const struct block_owner *owner)
{
	if (cause == LOSS_PROBE_MISSED && detaching)
		return;
	if (owner && owner->submitter != BLOCK_SUBMITTER_UNKNOWN && !owner->wanted)
		return;
	__sync_fetch_and_add(&losses[cause], 1);
	if (owner && owner->followed)
		__sync_fetch_and_add(&losses_of_followed[cause], 1);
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

/* For anything but a read or a write with data. */
static __noinline __u32 rare_op_and_flags(__u32 kernel_flags)
{
	__u32 op = kernel_flags & REQ_OP_MASK, flags = kernel_flags & ~REQ_OP_MASK;

	if (op == REQ_OP_READ)
		return flags | BLOCK_READ;
	if (op == REQ_OP_WRITE) /* a bio asks for a flush with an empty write */
		return flags | BLOCK_FLUSH;
	if (op == REQ_OP_FLUSH)
		return flags | BLOCK_FLUSH;
	if (op == REQ_OP_DISCARD)
		return flags | BLOCK_DISCARD;
	return flags | (op == op_zone_append() ? BLOCK_WRITE : BLOCK_OTHER);
}

static __always_inline __u32 op_and_flags(__u32 kernel_flags, __u32 bytes)
{
	_Static_assert(REQ_OP_READ == (int)BLOCK_READ && REQ_OP_WRITE == (int)BLOCK_WRITE, "");
	if (likely((kernel_flags & REQ_OP_MASK) <= REQ_OP_WRITE && bytes))
		return kernel_flags;
	return rare_op_and_flags(kernel_flags);
}

/* Filters go by name, as a multipath NVMe's paths show no number. */
static __always_inline __s64 matching_filter(struct gendisk *disk, __u64 sector, __u32 bytes)
{
	const __u64 *name = (const __u64 *)disk->disk_name;

	for (__u32 i = 0; i < BLOCK_MAX_DISK_FILTERS && i < settings.disk_filter_count; i++) {
		const volatile struct block_disk_filter *filter = &settings.disk_filters[i];
		__u64 difference = 0;

#pragma unroll
		for (int word = 0; word < BLOCK_NAME_WORDS; word++)
			difference |=
				(name[word] ^ filter->name.words[word]) & filter->mask.words[word];
		/* A flush has no place: it holds up every partition. */
		if (!difference &&
		    (!bytes || (sector >= filter->first_sector && sector < filter->end_sector)))
			return i;
	}
	return -1;
}

/* What a flight calls its device, or -1 if that is of no interest. */
static __always_inline __s64 wanted_device(struct gendisk *disk, __u64 sector, __u32 bytes)
{
	if (settings.disk_filter_count)
		return matching_filter(disk, sector, bytes);
	return (__u32)disk->major << MINORBITS | disk->first_minor;
}

static __always_inline struct stream *stream_at(__u64 tag, __u32 nth)
{
	return array_at(&streams, (tag + nth) * BLOCK_HASH_FACTOR >> (64 - STREAM_BITS));
}

/* Past some thousand streams, a new one may find no place, and is then never sequential. */
static __noinline struct stream *search_stream(__u64 tag)
{
	for (__u32 nth = 0; nth < MAX_STREAM_TRIES; nth++) {
		struct stream *stream = stream_at(tag, nth);

		if (!stream || stream->claim.tag == tag)
			return stream;
		if (try_claim(&stream->claim.claimants)) {
			stream->next_sector = ~0ULL;
			stream->claim.tag = tag;
			return stream;
		}
	}
	return NULL;
}

static __always_inline bool is_sequential(const struct block_flight *flight)
{
	__u64 tag = (__u64)flight->device << 16 | ((flight->op_and_flags & BLOCK_OP_MASK) + 1) << 8;
	struct stream *stream;
	__u64 expected;

	if (!settings.with_pattern || unlikely(!flight->bytes || !flight->owner.wanted))
		return false;
	stream = stream_at(tag, 0);
	if (unlikely(!stream || stream->claim.tag != tag))
		stream = search_stream(tag);
	if (!stream)
		return false;
	expected = stream->next_sector;
	stream->next_sector = flight->sector + (flight->bytes >> 9);
	return expected == flight->sector;
}

/* Summing */

/* A request or a bio. Its disk is some loads away, and is needed only now and then. */
struct origin {
	void *object;
	bool is_bio;
};

static __always_inline void read_disk_name(union block_name *name, struct gendisk *disk)
{
	bpf_core_read(name, sizeof(*name), &disk->disk_name);
}

static __always_inline struct gendisk *disk_of(struct origin origin)
{
	return origin.is_bio ? bio_disk(origin.object) : request_disk(origin.object);
}

/* Keys are put together as words: to read a word that was stored in pieces stalls the CPU. */
#define KEY_FIELD(field, value) ((__u64)(value) << 8 * (offsetof(union block_cell_key, field) % 8))

static __always_inline struct block_cell *cell_at(__u32 table, __u32 place)
{
	return array_at(&cells, table + (place & settings.cell_mask));
}

/* A cell that is busy belongs to a probe that this one has interrupted. */
static __always_inline bool cell_serves(const struct block_cell *cell,
					const union block_cell_key *key)
{
	return !((cell->key.words[0] ^ key->words[0]) | (cell->key.words[1] ^ key->words[1]) |
		 (cell->key.words[2] ^ key->words[2]) | cell->busy);
}

/* Where one of a request's times goes. */
struct destination {
	union block_cell_key key;
	__u32 table;
	__u32 place; /* the first to try; a row's metrics and octaves lie together */
};

/* A key may get a second cell, which does no harm, as user space adds cells up anyway. */
static __noinline struct block_cell *
search_cell(const struct destination *to, const struct block_flight *flight, struct gendisk *disk)
{
	__u32 place = to->place, stride = place >> 16 | 1;

	for (__u32 nth = 0; nth < MAX_CELL_TRIES; nth++, place += stride) {
		struct block_cell *cell = cell_at(to->table, place);

		if (!cell || cell_serves(cell, &to->key))
			return cell;
		if (!try_claim(&cell->claimants))
			continue;
		cell->min = ~0ULL;
		read_disk_name(&cell->disk, disk);
		__builtin_memcpy(cell->comm, flight->owner.comm, sizeof(cell->comm));
		cell->key.words[0] = to->key.words[0];
		cell->key.words[1] = to->key.words[1];
		barrier();
		cell->key.words[2] = to->key.words[2];
		return cell;
	}
	return NULL;
}

static __always_inline struct block_cell *
find_cell(struct destination to, const struct block_flight *flight, struct origin origin)
{
	struct block_cell *cell = cell_at(to.table, to.place);
	struct destination copy; /* so that only the rare search needs it on the stack */

	if (likely(cell && cell_serves(cell, &to.key)))
		return cell;
	copy = to;
	return search_cell(&copy, flight, disk_of(origin));
}

static __always_inline void add_pattern(struct block_cell *cell, const struct block_flight *flight)
{
	cell->sizes[flight->size_class % BLOCK_SIZE_CLASSES]++;
	if (unlikely(flight->sequential))
		cell->sequential++;
	if (unlikely(flight->requeued))
		cell->requeued++;
}

/* Adds ns to one histogram of the row. A flight that was never issued is only an error. */
static __always_inline void add_time(struct destination row, enum block_metric metric, __u64 ns,
				     const struct block_flight *flight, struct origin origin)
{
	__u32 index = histogram_index(ns), octave = index / HISTOGRAM_STEPS;
	struct block_cell *cell;

	row.key.words[2] |= KEY_FIELD(metric, metric) | KEY_FIELD(octave, octave);
	row.place += metric * USUAL_OCTAVES + octave;
	cell = find_cell(row, flight, origin);
	if (!cell) {
		count_loss(LOSS_TABLE_FULL, NULL);
		return;
	}
	cell->busy = true;
	barrier();
	if (metric == BLOCK_DEVICE_TIME && unlikely(flight->failed))
		cell->errors++;
	if (likely(flight->issued_ns)) {
		cell->steps[index % HISTOGRAM_STEPS]++;
		cell->sum += ns;
		if (unlikely(ns < cell->min))
			cell->min = ns;
		if (unlikely(ns > cell->max))
			cell->max = ns;
		if (metric == BLOCK_DEVICE_TIME) {
			cell->bytes += flight->bytes;
			if (settings.with_pattern)
				add_pattern(cell, flight);
		}
	}
	barrier();
	cell->busy = false;
}

static __always_inline struct destination row_of(const struct block_flight *flight)
{
	__u32 op = flight->op_and_flags & (settings.by_flags ? ~0U : BLOCK_OP_MASK);
	/* The table is read once, so that all of a request's times stay together. */
	struct destination row = { .table = *(volatile __u32 *)&first_cell };
	__u64 *words = row.key.words, hash;

	words[1] = KEY_FIELD(device, flight->device);
	words[2] = KEY_FIELD(op_and_flags, op) |
		   KEY_FIELD(cpu_plus_one, bpf_get_smp_processor_id() + 1);
	if (settings.grouping != BLOCK_BY_DEVICE) {
		words[1] |= KEY_FIELD(submitter, flight->owner.submitter);
		if (settings.grouping == BLOCK_BY_PROCESS)
			words[0] = flight->owner.pid;
		if (settings.grouping == BLOCK_BY_CGROUP)
			words[0] = flight->owner.cgroup;
	}
	hash = (words[0] * BLOCK_HASH_FACTOR + words[1]) * BLOCK_HASH_FACTOR + words[2];
	row.place = (hash ^ hash >> 32) * BLOCK_HASH_FACTOR >> 32;
	return row;
}

static __always_inline void sum_flight(const struct block_flight *flight, struct origin origin,
				       __u64 device_ns)
{
	struct destination row = row_of(flight);

	add_time(row, BLOCK_DEVICE_TIME, device_ns, flight, origin);
	if (likely(flight->queue_ns))
		add_time(row, BLOCK_QUEUE_TIME, flight->queue_ns, flight, origin);
	if (settings.with_total)
		add_time(row, BLOCK_TOTAL_TIME, flight->queue_ns + device_ns, flight, origin);
}

static __always_inline void send_flight(const struct block_flight *flight, struct origin origin,
					__u64 now)
{
	struct block_completion *record = bpf_ringbuf_reserve(&completions, sizeof(*record), 0);

	if (!record) {
		count_loss(LOSS_RING_FULL, &flight->owner);
		return;
	}
	record->completed_ns = now;
	record->flight = *flight;
	read_disk_name(&record->disk, disk_of(origin));
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

/* Flights */

static __always_inline struct block_claim *request_slot(struct request *rq)
{
	return slot_for(&kept_flights, rq, REQUEST_SIZE_BITS);
}

static __noinline struct block_flight_entry *search_request(struct block_claim *slot,
							    struct request *rq, bool may_claim)
{
	return own_slot(slot, rq, may_claim) ?: lookup_address(&other_flights, rq);
}

static __always_inline struct block_flight_entry *find_request(struct block_claim *slot,
							       struct request *rq, bool may_claim)
{
	if (likely(slot && slot->tag == address_tag(rq)))
		return (struct block_flight_entry *)slot;
	return search_request(slot, rq, may_claim);
}

/*
 * Reading the clock takes about as long as fetching the slot from the CPU that wrote it last. The
 * clock waits for earlier loads but not for stores, so a store makes the two overlap: BPF has no
 * prefetch. With disk filters most requests may need no time at all, and it is read later.
 */
static __always_inline __u64 early_time(struct block_claim *slot)
{
	if (settings.disk_filter_count)
		return 0;
	if (slot)
		slot->note = 0;
	return bpf_ktime_get_ns();
}

static __always_inline __u64 time_now(__u64 early_ns)
{
	return settings.disk_filter_count ? bpf_ktime_get_ns() : early_ns;
}

/* entry is what the tables have for this address, if anything. NULL if they are full. */
static __noinline struct block_flight_entry *vacate_entry(void *address,
							  struct block_flight_entry *entry)
{
	static const struct block_flight_entry blank;

	if (!entry) {
		update_address(&other_flights, address, &blank);
		return lookup_address(&other_flights, address);
	}
	/* Its previous use never completed, that we saw. */
	if (entry->flight.state != BLOCK_IDLE && entry->flight.owner.wanted)
		count_loss(LOSS_PROBE_MISSED, &entry->flight.owner);
	return entry;
}

static __noinline __u8 size_class(__u32 bytes)
{
	__u32 class;

	if (bytes <= 1 << BLOCK_SMALLEST_SIZE_BITS)
		return 0;
	class = histogram_log2((bytes - 1) >> (BLOCK_SMALLEST_SIZE_BITS - 1));
	return class < BLOCK_SIZE_CLASSES ? class : BLOCK_SIZE_CLASSES - 1;
}

/* flight is zeroed, or as its previous use left it. */
static __always_inline void describe_flight(struct block_flight *flight, __u32 device, __u64 sector,
					    __u32 bytes, __u32 kernel_flags)
{
	flight->device = device;
	flight->sector = sector;
	if (unlikely(flight->bytes != bytes)) {
		flight->bytes = bytes;
		flight->size_class = size_class(bytes);
	}
	flight->op_and_flags = op_and_flags(kernel_flags, bytes);
	if (settings.needs_owners)
		flight->owner = (struct block_owner){};
	flight->owner.head = 0;
	flight->owner.wanted = !settings.only_followed && !settings.cgroup;
}

/* made_ns is when it joined a queue, or 0. */
static __always_inline void begin_flight(struct block_flight *flight, __u64 made_ns, __u64 now)
{
	flight->issued_ns = now;
	flight->queue_ns = likely(made_ns && made_ns < now) ? now - made_ns : 0;
	flight->state = BLOCK_ISSUED;
	flight->failed = flight->requeued = false;
	flight->sequential = is_sequential(flight);
}

static __always_inline void drop_flight(void *address, struct block_flight_entry *entry)
{
	entry->flight.state = BLOCK_IDLE;
	if (unlikely(!entry->claim.tag))
		bpf_map_delete_elem(&other_flights, &address);
}

static __always_inline void count_flight(const struct block_flight *flight, struct origin origin,
					 __u64 now)
{
	__u64 device_ns = now - flight->issued_ns;

	if (unlikely(!flight->owner.wanted))
		return;
	if (unlikely(now < flight->issued_ns)) {
		count_loss(LOSS_BAD_TIME, &flight->owner);
		return;
	}
	sum_flight(flight, origin, device_ns);
	if ((settings.send_followed && flight->owner.followed) ||
	    (settings.slow_ns && flight->queue_ns + device_ns >= settings.slow_ns))
		send_flight(flight, origin, now);
}

/* Requests */

static __always_inline __s64 request_device(struct request *rq, struct gendisk *disk)
{
	return disk ? wanted_device(disk, rq->__sector, rq->__data_len) : -1;
}

static __always_inline void describe_request(struct block_flight *flight, struct request *rq,
					     struct gendisk *disk, __u32 device)
{
	describe_flight(flight, device, rq->__sector, rq->__data_len, rq->cmd_flags);
	if (settings.needs_owners)
		take_owner(&flight->owner, rq, disk);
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
	struct block_claim *slot = request_slot(rq);
	__u64 early_ns = early_time(slot);
	struct block_flight_entry *entry = find_request(slot, rq, true);
	struct gendisk *disk = request_disk(rq);
	struct block_flight *flight;
	__u64 made_ns;
	__s64 device;

	/* The clock runs on from the first issue, or the retry would be hidden. */
	if (entry && unlikely(entry->flight.state == BLOCK_REQUEUED)) {
		entry->flight.state = BLOCK_ISSUED;
		return 0;
	}
	device = request_device(rq, disk);
	if (device < 0)
		return 0;
	if (unlikely(!entry || entry->flight.state != BLOCK_IDLE))
		entry = vacate_entry(rq, entry);
	if (!entry) {
		flights_overflowed = true; /* its completion will count the loss */
		return 0;
	}
	flight = &entry->flight;
	describe_request(flight, rq, disk, device);
	if (unlikely(might_be_wanted(flight, rq)))
		count_loss(LOSS_PROBE_MISSED, NULL);
	/* block_rq_insert would cost another probe, and is skipped on direct dispatch. */
	made_ns = request_start_ns(rq);
	if (unlikely(!made_ns) && settings.needs_owners && rq->bio)
		made_ns = flight->owner.submitted_ns;
	begin_flight(flight, made_ns, time_now(early_ns));
	return 0;
}

SEC("tp_btf/block_rq_requeue")
int request_requeued(__u64 *ctx)
{
	struct request *rq = subject(ctx, BLOCK_RQ_REQUEUE);
	struct block_flight_entry *entry = find_request(request_slot(rq), rq, false);

	if (entry && entry->flight.state == BLOCK_ISSUED) {
		entry->flight.state = BLOCK_REQUEUED;
		entry->flight.requeued = true;
	}
	return 0;
}

/* The last completion of a request whose issue was not seen. */
static __noinline void count_stray(struct request *rq, bool failed, bool seen_before)
{
	struct block_flight flight = { .failed = failed };
	struct gendisk *disk = request_disk(rq);
	__s64 device;

	/* Those who wait for a flush complete too, and a write in a flush sequence does twice. */
	if (!rq->__data_len && (rq->cmd_flags & REQ_OP_MASK) != REQ_OP_FLUSH)
		return;
	device = request_device(rq, disk);
	if (device < 0)
		return;
	describe_request(&flight, rq, disk, device);
	if (failed) { /* as by a disk that has gone offline */
		if (flight.owner.wanted)
			sum_flight(&flight, (struct origin){ rq, false }, 0);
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
	struct block_claim *slot = request_slot(rq);
	__u64 early_ns = early_time(slot);
	bool failed = ctx[1] != 0, is_last = (__u32)ctx[2] >= rq->__data_len;
	struct block_flight_entry *entry = find_request(slot, rq, false);

	/* Made after it was issued: the entry is of an earlier use, whose end was missed too. */
	if (entry && entry->flight.state != BLOCK_IDLE &&
	    unlikely(rq->start_time_ns > entry->flight.issued_ns)) {
		count_loss(LOSS_PROBE_MISSED, &entry->flight.owner);
		entry->flight.state = BLOCK_IDLE;
	}
	if (unlikely(!entry || entry->flight.state == BLOCK_IDLE)) {
		if (is_last)
			count_stray(rq, failed, entry != NULL);
		return 0;
	}
	if (unlikely(failed))
		entry->flight.failed = true;
	if (likely(is_last)) {
		count_flight(&entry->flight, (struct origin){ rq, false }, time_now(early_ns));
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
	__u64 sector = bio->bi_iter.bi_sector;
	__u32 bytes = bio->bi_iter.bi_size;
	__s64 device = wanted_device(disk, sector, bytes);
	struct block_flight_entry *entry;
	struct block_flight *flight;

	if (device < 0)
		return;
	entry = vacate_entry(bio, lookup_address(&other_flights, bio));
	if (!entry) {
		struct block_owner owner = {};

		if (settings.needs_owners)
			describe_submitter(&owner, bio);
		count_loss(LOSS_TABLE_FULL, &owner);
		return;
	}
	flight = &entry->flight;
	describe_flight(flight, device, sector, bytes, bio->bi_opf);
	if (settings.needs_owners)
		describe_submitter(&flight->owner, bio);
	begin_flight(flight, 0, bpf_ktime_get_ns());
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

	/* The pieces of a split bio complete without having been queued. */
	if (!entry || entry->flight.state == BLOCK_IDLE) {
		if (bios_watched_late && times_its_bios(disk) && !bio_is_piece(bio)) {
			count_loss(LOSS_PROBE_MISSED, NULL);
			bpf_ringbuf_output(&doorbell, &bios_watched_late, 1, 0);
		}
		return 0;
	}
	if (wanted_device(disk, entry->flight.sector, entry->flight.bytes) !=
	    entry->flight.device) {
		count_loss(LOSS_PROBE_MISSED,
			   &entry->flight.owner);     /* it was passed on to another disk */
	} else if (bio->bi_status != BLK_STS_AGAIN) { /* which is a refusal to wait, and retried */
		entry->flight.failed = bio->bi_status != 0;
		count_flight(&entry->flight, (struct origin){ bio, true }, bpf_ktime_get_ns());
	}
	drop_flight(bio, entry);
	return 0;
}

/* What vLLM's statistics say about one serving run: the readers fill it, the outputs read it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/units.h"

/* Of any time, length or count. It is the lowest value, so MAX() passes over it. */
#define UNKNOWN INT64_MIN

#define US_PER_MS  1000LL
#define US_PER_SEC 1000000LL

/* The instance or trajectory of a row that names none. */
#define UNKNOWN_GROUP "unknown"

/* Times are Unix microseconds throughout. */
struct span {
	int64_t start_us;
	int64_t end_us;
};

#define STEP_PARTS 6

/* One run of the model over a batch. */
struct step {
	int64_t start_us;
	int64_t end_us;
	int64_t part_ns[STEP_PARTS]; /* consecutive, as worker_table_part_name() names them */
	int64_t inter_ns;	     /* since the previous step */
	int64_t batch;
	int64_t tokens;
	int64_t with_prefill;	   /* 0 or 1: the batch, or a data-parallel peer, prefills */
	int64_t rank_lag_us;	   /* after the rank whose step this repeats, if it does */
	int64_t prefill_before_us; /* the length of the worker's earlier with_prefill steps */
	const char *attn_state;
	const char *seq_lens;
	uint64_t signature; /* equal on all the ranks that ran this batch */
	size_t first_seat;
	size_t first_cell; /* in request_set.worker_cells */
	uint32_t seat_count;
	uint32_t number; /* in the worker's order of time, from 0 */
	bool dummy;
	bool end_rebuilt;
	bool estimated; /* from a workbook, which has lengths but no times */
};

/* A request's place in a step's batch. */
struct seat {
	const char *key; /* interned */
	int64_t seq_len;
};

/* A data-parallel engine. */
struct instance {
	const char *address;
	size_t index;
	struct span *shown; /* what the filters leave of it: disjoint, in order */
};

/* A process that runs the model. */
struct worker {
	const char *ip;
	int64_t pid;
	const char *name;
	const char *device;
	struct step *steps;    /* the rows of its files; none if only workbooks name it */
	struct worker *leader; /* the first of the ranks that run the same batches; maybe itself */
	struct instance *instance;
	int64_t plain_decode_us; /* the median step without prefill */
	bool estimated;		 /* some request has steps of it from a workbook */
};

struct request_step {
	const struct step *step;
	struct worker *worker;
	struct instance *instance; /* the request's own, unless another served it too */
	int64_t seq_len;
	bool prefill;
};

enum request_status {
	REQUEST_OK,
	REQUEST_UNFINISHED,
	REQUEST_NO_ENGINE_RECORD,
	REQUEST_STEPS_ONLY,
	REQUEST_INCONSISTENT,
};

enum tick {
	TICK_SENT, /* by the router */
	TICK_ADDED,
	TICK_SCHEDULED,
	TICK_FIRST_TOKEN,
	TICK_FINISHED,
	TICK_ANSWERED, /* the router again */
	TICKS
};

struct request {
	/* Strings are interned. */
	const char *id;	    /* as request_set_base_id() gives it */
	const char *key;    /* the engine's name for it; the id until one is seen */
	const char *app_id; /* NULL until the requests are joined, if no table gives it */
	const char *address;
	const char *scheduler; /* stands in for the address, failing all else */
	const char *path;      /* where its record was read, if it has one */
	size_t line;	       /* of a table's row, else 0 */
	int64_t tick_us[TICKS];
	int64_t restarted_us; /* when it was scheduled again after preemption */
	int64_t prompt_len;
	int64_t output_len;
	bool local_time;  /* the router's times were date text without a zone */
	bool local_ticks; /* and the engine's */

	struct instance *instance;
	struct request_step *steps; /* in order of time, one rank's worth */
	struct span span;	    /* from the first to the last that is known of it */
	enum request_status status;
	bool selected;
};

/* A step as a workbook lists it. */
struct listed_step {
	uint32_t number;
	uint32_t batch;
	uint32_t length_ms;
	uint32_t wait_ms; /* since the one before */
	bool with_prefill;
};

/* One worker's steps for one request, from a workbook. */
struct listing {
	const char *id;
	const char *path;
	size_t order; /* of reading */
	struct worker *worker;
	int64_t output_len;
	int64_t model_ms;
	struct listed_step *steps;
	struct step *estimates;
};

/* A cell of a worker's row, kept for the merged table. A NULL text ends the row. */
struct worker_cell {
	const char *text;
	size_t column; /* in request_set.worker_columns */
};

/* Why something was left out, then what is doubtful about something that was kept. */
enum remark {
	LEFT_OUT_FILE,
	LEFT_OUT_CUT_ROW,
	LEFT_OUT_NO_ID,
	LEFT_OUT_NO_TIME,
	LEFT_OUT_REPEATED_REQUEST,
	LEFT_OUT_STEP_WITHOUT_START,
	LEFT_OUT_REPEATED_STEP,
	LEFT_OUT_ODD_CELL,
	LEFT_OUT_FOREIGN_CELL,
	LEFT_OUT_CELL_WITHOUT_ROW,
	LEFT_OUT_FILTERED,
	MARKED_ONE_TOKEN,
	MARKED_UNFINISHED,
	MARKED_NO_ENGINE_RECORD,
	MARKED_NO_QUEUE_TICK,
	MARKED_NO_FIRST_TOKEN,
	MARKED_NO_ROUTER_START,
	MARKED_NO_ROUTER_END,
	MARKED_NO_ADDRESS,
	MARKED_NO_APP_ID,
	MARKED_PREEMPTED,
	MARKED_INCONSISTENT,
	MARKED_CLOCK_SKEW,
	MARKED_STEPS_ONLY,
	MARKED_NO_STEPS,
	MARKED_STEPS_ELSEWHEN,
	MARKED_END_REBUILT,
	MARKED_ESTIMATED,
	REMARKS,
	FIRST_MARKED = MARKED_ONE_TOKEN
};

struct remark_kind {
	const char *key;
	enum {
		ROUTINE,
		WARNING
	} level; /* sound inputs have the routine ones too */
	const char *text;
};

extern const struct remark_kind remark_kinds[REMARKS];

enum input_kind {
	INPUT_REQUEST_TABLE,
	INPUT_SCHEDULER_DUMP,
	INPUT_WORKER_TABLE,
	INPUT_WORKBOOK,
	INPUT_KINDS
};

/* An stb string map whose indexes count in the order of adding. */
struct text_set {
	char *key;
	bool value;
};

ptrdiff_t text_set_add(struct text_set **texts, const char *text);

struct file_id {
	uint64_t device;
	uint64_t inode;
};

/* Arrays and maps are stb's. */
struct request_set {
	struct request **requests; /* once joined, by trajectory and then by time */
	struct instance **instances;
	struct worker **workers;
	struct seat *seats;
	struct listing *listings;
	struct worker_cell *worker_cells;
	struct text_set *worker_columns;
	int64_t start_us;
	bool local_steps;   /* some steps' times were date text without a zone */
	bool on_wall_clock; /* false if there were only workbooks: times then count from 0 */

	size_t input_counts[INPUT_KINDS];
	struct {
		struct file_id key;
	} * files; /* the inputs */
	struct {
		uint64_t count;
		char *first;
	} remarks[REMARKS];

	struct {
		char *key;
		struct worker *value;
	} * workers_by_name;
	struct text_set *interned;
	stbds_string_arena copies;
};

struct request_set *request_set_new(void);
void request_set_free(struct request_set *set); /* NULL is fine */

/* Both last as long as the set. Equal texts that are interned have one address. */
const char *request_set_intern(struct request_set *set, const char *text);
const char *request_set_copy(struct request_set *set, const char *text);

/* What the router's id and the engine's keys for one request share; interned. */
const char *request_set_base_id(struct request_set *set, const char *id_or_key);
/* Where the "--<turn>" of an id begins, or NULL. */
const char *request_id_turn(const char *id);
/* A new request of which only the id is known. */
struct request *request_set_add(struct request_set *set, const char *base_id);
/* The worker named "<ip> <process> pid=<pid>" or "<ip>:<pid>"; NULL if name is neither. */
struct worker *request_set_worker(struct request_set *set, const char *name);

/* Counts cases; the format says where this one is, and is kept for the first. */
PRINTF_LIKE(4)
void request_set_remark(struct request_set *set, enum remark remark, uint64_t count,
			const char *format, ...);
void request_set_log_remarks(const struct request_set *set);

/* Refuses a path that names one of the inputs, or other statistics that exist. */
int request_set_check_output(struct request_set *set, const char *path);

const char *request_status_name(enum request_status status);
/* From one tick to a later one, never below 0; UNKNOWN if either is. */
int64_t request_interval_us(const struct request *request, enum tick from, enum tick to);
/* End to end as the router saw it; failing that, all that is known of it. */
int64_t request_length_us(const struct request *request);
/* The first time that is known of a request, or of anything in the set; else UNKNOWN. */
int64_t request_earliest_us(const struct request *request);
int64_t request_set_earliest_us(const struct request_set *set);
/* The last that is known of its time in the engine, or UNKNOWN. */
int64_t request_engine_end_us(const struct request *request);

/* The names that the timeline shows: "req_" or "app_" and the end of a long key or app_id. */
struct short_name {
	char text[16];
};

struct short_name request_short_name(const char *key);
struct short_name trajectory_short_name(const char *app_id);

/* Sorts an stb array of values, and gives the nearest-rank percentile of a sorted one. */
void samples_sort(int64_t *samples);
int64_t samples_percentile(const int64_t *samples, int percent); /* UNKNOWN if empty */

static inline bool known(int64_t value)
{
	return value != UNKNOWN;
}

static inline int64_t known_or(int64_t value, int64_t otherwise)
{
	return known(value) ? value : otherwise;
}

static inline int64_t us_to_ns(int64_t us)
{
	return known(us) ? us * (int64_t)NS_PER_US : UNKNOWN;
}

/* To the nearest; ns is not negative. */
static inline int64_t ns_to_us(int64_t ns)
{
	return (ns + 500) / 1000;
}

static inline struct span step_span(const struct step *step)
{
	return (struct span){ step->start_us, step->end_us };
}

static inline int64_t request_set_start_ns(const struct request_set *set)
{
	return us_to_ns(set->start_us);
}

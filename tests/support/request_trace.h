/* Running `tideline requests` on small inputs, and looking at what it made. */
#pragma once

#include "tests/support/child.h"
#include "tests/support/results.h"

/* Fixtures happen in the ten seconds from 2026-05-28 20:26:40 UTC: T "1.5" is 1.5 s into them. */
#define T	  "178000000"
#define AT(us)	  (1780000000000000LL + (us))
#define ADDRESS	  "192.0.2.1:8000-0"
#define WORKER	  "192.0.2.1 IntegratedWorker pid=70"
#define TABLE_CSV "request_statistics_enhanced.csv"
#define STEPS_CSV WORKER "-2026-05-29 04:26:50.csv"

#define TABLE_HEADER                                                                              \
	"request_id,app_id,address,start_time,end_time,add_tick,schedule_tick,prefill_done_tick," \
	"finish_tick,prompt_len,output_len,original_request_key\n"
/* Sent at 1.0 s, queued from 1.01, scheduled at 1.02; first token at 1.1, last at 1.2. */
#define TIMES T "1.0," T "1.21," T "1.01," T "1.02," T "1.1," T "1.2"
#define TABLE_ROW(app, turn) \
	app "--" #turn "," app "," ADDRESS "," TIMES ",40,3,chatcmpl-" app "--" #turn "\n"

#define STEPS_HEADER                                                                                  \
	"title,step_start_time,step_finished_time,with_prefill,batch_num,num_actual_tokens,seq_lens," \
	"attn_state,step_inter_time,prepare_input_time,aclgraph_dispatcher_time,forward_time,"        \
	"kvconnectoroutput_time,post_process_time,pop_captured_sync_time\n"
#define TIMERS ",AscendAttentionState.ChunkedPrefill,0.5,2.0,0.25,15.0,0,1.5,0.25\n"
/* batch is "with_prefill,batch_num,num_actual_tokens,seq_lens". */
#define STEP_OF(worker, keys, counter, start, end, batch) \
	worker "/npu:0/" keys "/" #counter "," T #start "," T #end "," batch TIMERS
#define STEP(keys, counter, start, end, batch) STEP_OF(WORKER, keys, counter, start, end, batch)
/* The steps that go with TIMES. */
#define STEPS_OF(worker, key)                                   \
	STEP_OF(worker, key, 1, 1.021, 1.099, "True,1,40,[40]") \
	STEP_OF(worker, key, 2, 1.101, 1.149, "False,1,1,[41]") \
	STEP_OF(worker, key, 3, 1.151, 1.199, "False,1,1,[42]")

/* A trace whose slices were checked to nest on every track. */
struct timeline {
	const cJSON *root;
	int64_t zero_us;
	const cJSON **slices; /* the X events by time, the longer first; an stb array */
};

struct conversion {
	struct timeline timeline;
	const cJSON *summary;
	const char *warnings;
};

/* The test's folder of inputs, and a path in it. */
const char *inputs(void);
const char *input_path(const char *name);
const char *add_input(const char *name, const char *text);

struct timeline timeline_parse(const char *json);
/* Converts with these arguments, or the folder of inputs with none, and expects success. */
struct conversion convert_with(const char *const *arguments);
#define convert(...) convert_with(ARGS(inputs(), ##__VA_ARGS__))
#define start_converting(...) \
	child_start(TIDELINE("requests", inputs(), "-o", temp_path("refused.json"), ##__VA_ARGS__))

/*
 * The slices of a request (NULL: of any) in a stage ("step" for both kinds of step), by time, as
 * an stb array that lasts for the test.
 */
const cJSON **slices_of(const struct timeline *timeline, const char *key, const char *stage);
/* The only such slice. */
const cJSON *slice_of(const struct timeline *timeline, const char *key, const char *stage);
const cJSON **slices_in(const struct timeline *timeline, const char *category);
int64_t slice_start_us(const struct timeline *timeline, const cJSON *slice);
int64_t slice_end_us(const struct timeline *timeline, const cJSON *slice);
bool has_arg(const cJSON *slice, const char *name);
/* The name of the process that an event is in. */
const char *process_of(const struct timeline *timeline, const cJSON *event);

#define assert_span(timeline, slice, start_us, end_us)                         \
	do {                                                                   \
		assert_int_equal(slice_start_us(timeline, slice), (start_us)); \
		assert_int_equal(slice_end_us(timeline, slice), (end_us));     \
	} while (0)

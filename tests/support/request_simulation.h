/*
 * A simulated serving run: engines that batch continuously and prefill in chunks, and
 * conversations of several turns. It writes the files that vLLM would, and keeps what happened.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SIMULATED_PARTS	      6
#define SIMULATED_RANK_LAG_US 11

struct simulation_options {
	uint64_t seed;
	int requests;
	int mean_tokens;
	int instances;
	int ranks;
	int turns;
	bool wide;    /* the worker files' later layout */
	bool mishaps; /* every third request meets one of the fates below */
};

enum simulated_fate {
	SERVED,
	ONE_TOKEN,
	ABORTED,
	UNRECORDED,
	UNANSWERED,
	FATES
};

/* Times are Unix microseconds, and arrays are stb's. */
struct simulated_seat {
	int step; /* of its instance */
	int request;
	int seq_len;
	bool prefill;
};

struct simulated_step {
	int64_t start_us, end_us;
	int part_us[SIMULATED_PARTS];
	int tokens;
	bool with_prefill;
	struct simulated_seat *seats;
};

struct simulated_request {
	char app_id[56], id[72], key[88];
	int instance, turn, prompt_len, output_len;
	enum simulated_fate fate;
	int64_t sent_us, added_us, scheduled_us, first_token_us, finished_us, answered_us;
	struct simulated_seat *seats;
};

struct simulated_instance {
	char ip[24], address[48];
	struct simulated_step *steps;
};

struct simulation {
	struct simulation_options options;
	struct simulated_request *requests; /* a trajectory's turns follow each other */
	struct simulated_instance *instances;
};

enum simulated_files {
	REQUEST_TABLE = 1 << 0,
	SCHEDULER_DUMPS = 1 << 1,
	WORKER_FILES = 1 << 2,
	WORKBOOKS = 1 << 3,
};

struct simulation *simulation_run(const struct simulation_options *options);
void simulation_free(void *simulation);
/* Creates the folder. `files` is a set of enum simulated_files. */
void simulation_write(const struct simulation *simulation, const char *folder, unsigned int files);

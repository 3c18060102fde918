/*
 * Streams a Chrome trace (the JSON that Perfetto reads), for captures and requests alike.
 *
 *	struct chrome_track track = chrome_thread(writer, pid, tid, "main");
 *
 *	chrome_slice(writer, track, "mstx", "forward", start_ns, end_ns);
 *	chrome_arg_int(writer, "step", 7);
 *
 * Times are Unix nanoseconds, in any order. An event takes arguments until the next call that
 * is not chrome_arg_*(). Strings may hold any bytes. A failed write is reported when closing.
 */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct chrome_writer;

struct chrome_track {
	int pid;
	int tid;
};

/*
 * start_ns, rounded down to a microsecond, is the trace's zero: pass the earliest time of any
 * source. "-" is standard output, and a name that ends in .gz is compressed. Logs its errors.
 */
int chrome_writer_open(const char *path, int64_t start_ns, struct chrome_writer **out);
/* The stream stays the caller's, to check and to close. */
struct chrome_writer *chrome_writer_to_stream(FILE *stream, int64_t start_ns);
/* Ends the trace, puts the file in place and frees the writer. */
int chrome_writer_close(struct chrome_writer *writer);
void chrome_writer_discard(struct chrome_writer *writer); /* NULL is fine */
/* The trace's otherData object, for notes. */
cJSON *chrome_writer_other_data(struct chrome_writer *writer);

/*
 * Each call makes a new process or thread. It keeps the id asked for, unless that is 0 or taken
 * (by another host's process, say); then it gets one that no real process can have.
 */
int chrome_process(struct chrome_writer *writer, int wanted_pid, const char *name);
struct chrome_track chrome_thread(struct chrome_writer *writer, int pid, int wanted_tid,
				  const char *name);
/* Lower comes first. */
void chrome_thread_order(struct chrome_writer *writer, struct chrome_track track, int order);

/* Slices of one track must nest; where they may not, see chrome_lanes. */
void chrome_slice(struct chrome_writer *writer, struct chrome_track track, const char *category,
		  const char *name, int64_t start_ns, int64_t end_ns);
/* A tid of 0 marks the whole process. */
void chrome_instant(struct chrome_writer *writer, struct chrome_track track, const char *category,
		    const char *name, int64_t time_ns);
/* Each numeric argument that follows is a sample on the process's track "NAME KEY". */
void chrome_counter(struct chrome_writer *writer, int pid, const char *category, const char *name,
		    int64_t time_ns);
/* An arrow between two slices, each given by its track and a time inside it. Takes no arguments. */
void chrome_flow(struct chrome_writer *writer, const char *category, const char *name,
		 struct chrome_track from, int64_t from_ns, struct chrome_track to, int64_t to_ns);

void chrome_arg_int(struct chrome_writer *writer, const char *key, int64_t value);
void chrome_arg_uint(struct chrome_writer *writer, const char *key, uint64_t value);
/* Exactly value / 10^decimals: (1500, 3) is 1.5. */
void chrome_arg_fixed(struct chrome_writer *writer, const char *key, int64_t value, int decimals);
/* Left out unless finite, as JSON has no NaN. */
void chrome_arg_double(struct chrome_writer *writer, const char *key, double value);
void chrome_arg_bool(struct chrome_writer *writer, const char *key, bool value);
/* Left out if NULL. */
void chrome_arg_text(struct chrome_writer *writer, const char *key, const char *text);
/* As "0x..." text, since viewers round integers past 2^53. */
void chrome_arg_address(struct chrome_writer *writer, const char *key, uint64_t address);

/* A track that grows further lanes, "NAME (2)" and so on, for slices that overlap. */
struct chrome_lanes;

/* Its threads are made when first needed, and sorted by `order`. */
struct chrome_lanes *chrome_lanes_new(struct chrome_writer *writer, int pid, const char *name,
				      int order);
void chrome_lanes_free(struct chrome_lanes *lanes); /* NULL is fine */
/*
 * The first lane that is idle from start_ns on; a slice of that span and any nested in it may go
 * there. Asking in order of start_ns gives the fewest lanes.
 */
struct chrome_track chrome_lanes_take(struct chrome_lanes *lanes, int64_t start_ns, int64_t end_ns);

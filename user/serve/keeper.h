/*
 * Keeps a model for days, and the flight recorder beside it. Time is cut into periods. Each
 * begins with a new model and a new file, both fed a restatement of the old model, so whatever
 * is not restated cannot pile up, and the model always says what its file would.
 */
#pragma once

#include "model/io_stats.h"
#include "model/losses.h"
#include "model/model.h"
#include "serve/flight.h"

/* Why a capture is set aside. Where several come at once, the first names the file. */
enum incident {
	INCIDENT_OOM_KILL,
	INCIDENT_FAILED_ALLOCATION,
	INCIDENT_POOL_THRESHOLD,
	INCIDENT_LATENCY_THRESHOLD,
	INCIDENT_SIGNAL,
	INCIDENTS
};

extern const char *const incident_names[INCIDENTS];

struct keeper_options {
	const char *directory; /* NULL: no flight recorder */
	uint64_t directory_bytes;
	uint64_t period_ns;
	uint64_t pool_threshold_bytes; /* 0: none */
	uint64_t latency_threshold_ns;
};

/* Since the start, whatever the model has dropped. */
struct keeper_totals {
	uint64_t events;
	struct loss_counts lost;
	struct io_stats *io; /* of whole devices, and the kernel's part */
	uint64_t incidents[INCIDENTS];
};

struct keeper;

/* now_ns, here and below, is any steady clock's. Logs its errors. */
int keeper_open(const struct keeper_options *options, uint64_t now_ns, struct keeper **out);
/* Finishes the last file, and fails if that was cut short. NULL is fine. */
int keeper_close(struct keeper *keeper);

void keeper_apply(struct keeper *keeper, const struct event *event);
/* Call it several times a second. */
void keeper_tick(struct keeper *keeper, uint64_t now_ns);
void keeper_note(struct keeper *keeper, enum incident incident);

/* The present state, as the events of a capture that lacks only EVENT_STOP. */
void keeper_restate(struct keeper *keeper, const struct event_sink *sink);

/* It lasts until the next event or tick. */
const struct model *keeper_model(const struct keeper *keeper);
const struct keeper_totals *keeper_totals(const struct keeper *keeper);
const struct flight *keeper_flight(const struct keeper *keeper); /* or NULL */

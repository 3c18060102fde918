/*
 * Restates a model as events, from which another goes on: the head of a rolling capture.
 *
 * Carried are the processes, their live blocks, the counts of pools and sites, and how each site
 * grew. What grows with time starts afresh: peaks, ranges, marks, the table of steps, block I/O.
 */
#pragma once

#include "model/state.h"

/* Ids keep their meaning, so the sink must have had EVENT_START and every definition. */
void carry_restate(const struct model *model, const struct event_sink *sink);

/* For the model. EVENT_CARRIED_POOL; then the blocks and sites that follow it. */
void carry_apply_pool(struct family *family, const struct event *event);
void carry_apply_part(struct process *process, const struct event *event);

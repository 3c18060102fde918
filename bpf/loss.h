/* Why events go missing. Captures store these numbers: add at the end, and never reuse one. */
#pragma once

enum loss_cause {
	LOSS_RING_FULL,	   /* the reader fell behind */
	LOSS_STACK,	   /* the event came without its stack; totals are still right */
	LOSS_TABLE_FULL,   /* too many threads, or requests in flight */
	LOSS_UNREADABLE,   /* an argument lay in a page that was not resident */
	LOSS_PROBE_LATE,   /* called in new code before tideline knew where it lies */
	LOSS_PROBE_MISSED, /* the kernel skipped a probe, or a request's other half never came */
	LOSS_TOO_LARGE,	   /* part of a batch lay past the stated limit */
	LOSS_BAD_TIME,	   /* a request ended before it began */
	LOSS_CAUSES
};

/* Whose results a loss can have changed. */
enum loss_source {
	SOURCE_ANY_PROBE, /* unknown: any pool or range of the process */
	SOURCE_ALLOCATOR,
	SOURCE_REGIONS, /* every MSTX pool of the process */
	SOURCE_MARKS,
	SOURCE_IO,
};

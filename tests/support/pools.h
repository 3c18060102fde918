/* Finding a device's pool in a report. */
#pragma once

#include "tests/support/results.h"

#define HOST_MEMORY (-1)
#define NO_DEVICE   (-2) /* device memory, of calls that do not say whose */

static inline const cJSON *pool_on(const cJSON *report, const char *name, int device)
{
	const cJSON *pool;

	cJSON_ArrayForEach(pool, json_at(report, "pools")) {
		int its = bool_at(pool, "host_memory") ? HOST_MEMORY : NO_DEVICE;

		if (!cJSON_IsNull(json_at(pool, "device")))
			its = int_at(pool, "device");
		if (has_text(pool, "name", name) && its == device)
			return pool;
	}
	fail_with("no pool \"%s\" on device %d", name, device);
}

#define assert_pool(pool, blocks, bytes)                                \
	do {                                                            \
		const cJSON *pool_ = (pool);                            \
                                                                        \
		assert_int_equal(int_at(pool_, "live_blocks"), blocks); \
		assert_int_equal(int_at(pool_, "live_bytes"), bytes);   \
	} while (0)

/* The least that an injected MSTX tool does: it hands out domain handles and range ids. */
#include "tests/workloads/ms_tools_ext.h"

#include <pthread.h>
#include <string.h>

#define MAX_DOMAINS 16

static void get_tool_id(uint64_t *id)
{
	*id = 0x1000;
}

static uint64_t start_range(void)
{
	static uint64_t last_id;

	return __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
}

static void *create_domain(const char *name)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static char names[MAX_DOMAINS][32];
	size_t i = 0;

	pthread_mutex_lock(&lock);
	while (i < MAX_DOMAINS - 1 && names[i][0] && strcmp(names[i], name) != 0)
		i++;
	strncpy(names[i], name, sizeof(names[i]) - 1);
	pthread_mutex_unlock(&lock);
	return names[i];
}

int InitInjectionMstx(mstx_get_table_fn *get_table)
{
	mstx_handler **core, **domain;
	unsigned int size;

	if (get_table(MSTX_MODULE_CORE, &core, &size) || size != 5 ||
	    get_table(MSTX_MODULE_DOMAIN, &domain, &size) || size != 6)
		return 1;
	*core[2] = (mstx_handler)start_range;
	*core[4] = (mstx_handler)get_tool_id;
	*domain[1] = (mstx_handler)create_domain;
	*domain[4] = (mstx_handler)start_range;
	return 0;
}

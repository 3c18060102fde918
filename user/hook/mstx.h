/* MSTX's modules, and the ids of their functions. */
#pragma once

#include "hook/injection.h"

enum mstx_module {
	MSTX_CORE = 1,
	MSTX_DOMAIN,
	MSTX_MEMORY,
	MSTX_MODULES
};

enum mstx_core_function {
	MSTX_MARK = 1,
	MSTX_RANGE_START,
	MSTX_RANGE_END,
	MSTX_GET_TOOL_ID,
	MSTX_CORE_SIZE
};

enum mstx_domain_function {
	MSTX_DOMAIN_CREATE = 1,
	MSTX_DOMAIN_DESTROY,
	MSTX_DOMAIN_MARK,
	MSTX_DOMAIN_RANGE_START,
	MSTX_DOMAIN_RANGE_END,
	MSTX_DOMAIN_SIZE
};

enum mstx_memory_function {
	MSTX_HEAP_REGISTER = 1,
	MSTX_HEAP_UNREGISTER,
	MSTX_REGIONS_REGISTER,
	MSTX_REGIONS_UNREGISTER,
	MSTX_PERMISSIONS_ASSIGN,
	MSTX_MEMORY_SIZE
};

extern const handler_fn mstx_memory_handlers[MAX_FUNCTIONS];

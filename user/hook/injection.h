/* What the injection protocols of MSTX and NVTX share: a table of slots for each module. */
#pragma once

#include <stdint.h>

typedef void (*handler_fn)(void);
/* Element `id`, if below the size, points to where that function's handler goes. */
typedef int get_slots_fn(uint32_t module, handler_fn ***slots, unsigned int *size);

#define MAX_FUNCTIONS	  16
#define HANDLER(function) ((handler_fn)(function))

/* A module that the caller lacks is passed over, as is any function that it is too old for. */
static inline void install_handlers(get_slots_fn *get_slots, uint32_t module,
				    const handler_fn handlers[MAX_FUNCTIONS])
{
	handler_fn **slots = 0;
	unsigned int size = 0;

	get_slots(module, &slots, &size);
	for (unsigned int id = 1; slots && id < size && id < MAX_FUNCTIONS; id++)
		if (handlers[id] && slots[id])
			*slots[id] = handlers[id];
}

/*
 * Which module lay at an address at a given time. Stacks are read some time after they were
 * taken, when another library may have taken the place.
 */
#pragma once

#include "trace/modules.h"

struct code_location {
	struct module *module; /* NULL outside any ELF file */
	uint64_t address;      /* as the module numbers it, else absolute */
};

struct code_map;

struct code_map *code_map_new(void);
void code_map_free(struct code_map *map);

bool code_map_has(const struct code_map *map, const struct mapping *mapping);
/* module may be NULL. Returns whether the mapping took the place of other code. */
bool code_map_add(struct code_map *map, const struct mapping *mapping, struct module *module,
		  uint64_t time_ns);
struct code_location code_map_locate(const struct code_map *map, uint64_t address,
				     uint64_t time_ns);
/* Reads a string constant from the file of the module that it belongs to. */
bool code_map_read_constant(const struct code_map *map, uint64_t address, char *text, size_t size);

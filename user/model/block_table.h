/*
 * The live blocks of a heap, by address. This is the hot table: one cache miss a look-up, and
 * 30 to 48 bytes a block, also while it grows or shrinks.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HEAP_BLOCK_MAX_SIZE ((1ULL << 47) - 1) /* all of a process's address space */

struct heap_block {
	uint64_t address; /* never 0 */
	unsigned __int128 size : 47;
	unsigned __int128 time_ns : 55; /* 417 days */
	unsigned __int128 site : 26;
} __attribute__((packed, aligned(8)));

struct block_table;

struct block_table *block_table_new(void);
void block_table_free(struct block_table *table); /* NULL is fine */

/* True if a block was at that address, which is then in *replaced. */
bool block_table_put(struct block_table *table, const struct heap_block *block,
		     struct heap_block *replaced);
bool block_table_take(struct block_table *table, uint64_t address, struct heap_block *taken);
void block_table_prefetch(struct block_table *table, uint64_t address);

/* Each block in turn, in no order, then NULL. *cursor starts at 0. */
const struct heap_block *block_table_next(const struct block_table *table, uint64_t *cursor);
size_t block_table_memory(const struct block_table *table);

/*
 * Pointers in the order of their 64-bit keys: a B+ tree. With a million keys a look-up misses the
 * cache about once, where a binary tree misses it a dozen times. All zero is an empty tree.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "model/slab.h"

struct address_tree {
	struct address_node *root;
	struct slab nodes;
	struct address_node **hints; /* where prefetches ended, by a hash of the key; or NULL */
};

typedef void address_visit_fn(void *context, void *value);

/* Values are not NULL. These three return the value that key had, or NULL. */
void *address_tree_put(struct address_tree *tree, uint64_t key, void *value);
void *address_tree_take(struct address_tree *tree, uint64_t key);
void *address_tree_get(const struct address_tree *tree, uint64_t key);
/* The value of the greatest key that is at most key, or NULL. */
void *address_tree_floor(const struct address_tree *tree, uint64_t key);

/* A look-up that is soon to come, in a tree that is not empty. */
struct address_probe {
	struct address_tree *tree;
	uint64_t key;
	struct address_node *node; /* for address_tree_prefetch() */
};

/*
 * Brings what each would read into the cache, a level of all of them at a time, and notes its leaf
 * so that the look-up can start there. Uses up probes.
 */
void address_tree_prefetch(struct address_probe *probes, size_t count);

/* In rising order. visit must not change the tree. */
void address_tree_visit(const struct address_tree *tree, address_visit_fn *visit, void *context);
/* Leaves the values alone. */
void address_tree_clear(struct address_tree *tree);

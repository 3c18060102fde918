#include "model/address_tree.h"

#include <stdbool.h>
#include <string.h>

#include "base/containers.h"

#define FANOUT	  31 /* eight cache lines */
#define HALF	  (FANOUT / 2)
#define SPARSE	  (FANOUT / 4) /* a node with fewer entries tries to merge */
#define HINT_BITS 10

/*
 * Never empty. An inner node's items are its children, and its keys their smallest keys. Unused
 * keys are UINT64_MAX, so that a search need not look at the count.
 */
struct address_node {
	uint64_t keys[FANOUT];
	int count;
	bool leaf; /* false once freed: the slab overwrites only the first key */
	void *items[FANOUT];
};

/* The last key that is at most key, or -1. Two rounds of comparisons that run side by side. */
static inline int floor_index(const struct address_node *node, uint64_t key)
{
	const uint64_t *keys = node->keys;
	int first = 8 * ((keys[7] <= key) + (keys[15] <= key) + (keys[23] <= key)), below = first;

#pragma GCC unroll 7
	for (int i = 0; i < 7; i++)
		below += keys[first + i] <= key;
	return MIN(below, node->count) - 1;
}

static void move_entries(struct address_node *to, int to_index, const struct address_node *from,
			 int from_index, int count)
{
	memmove(to->keys + to_index, from->keys + from_index, count * sizeof(*to->keys));
	memmove(to->items + to_index, from->items + from_index, count * sizeof(*to->items));
}

static void cut_to(struct address_node *node, int count)
{
	memset(node->keys + count, 0xff, (FANOUT - count) * sizeof(*node->keys));
	node->count = count;
}

static struct address_node *node_new(struct address_tree *tree, bool leaf)
{
	struct address_node *node = slab_take(&tree->nodes, sizeof(*node));

	node->leaf = leaf;
	cut_to(node, 0);
	return node;
}

static void node_free(struct address_tree *tree, struct address_node *node)
{
	node->leaf = false;
	slab_return(&tree->nodes, node);
}

static struct address_node **hint_for(const struct address_tree *tree, uint64_t key)
{
	return &tree->hints[key * 0x9e3779b97f4a7c15ULL >> (64 - HINT_BITS)];
}

/*
 * A leaf with a key below this one, and one that is not below it; or NULL. That makes it the right
 * leaf however old the hint is, and one whose first key, which its parent holds too, will stay.
 */
static struct address_node *hinted_leaf(const struct address_tree *tree, uint64_t key)
{
	struct address_node *node = tree->hints ? *hint_for(tree, key) : NULL;

	if (node && node->leaf && node->keys[0] < key && key <= node->keys[node->count - 1])
		return node;
	return NULL;
}

/* Returns the new right half if the node had to split. */
static struct address_node *insert_entry(struct address_tree *tree, struct address_node *node,
					 int index, uint64_t key, void *item)
{
	struct address_node *right = NULL;

	if (node->count == FANOUT) {
		right = node_new(tree, node->leaf);
		right->count = FANOUT - HALF;
		move_entries(right, 0, node, HALF, right->count);
		cut_to(node, HALF);
		if (index > HALF) {
			node = right;
			index -= HALF;
		}
	}
	move_entries(node, index + 1, node, index, node->count++ - index);
	node->keys[index] = key;
	node->items[index] = item;
	return right;
}

static void remove_entry(struct address_node *node, int index)
{
	move_entries(node, index, node, index + 1, --node->count - index);
	node->keys[node->count] = UINT64_MAX;
}

/* *value goes in, and what it replaced comes out. Returns as insert_entry() does. */
static struct address_node *put(struct address_tree *tree, struct address_node *node, uint64_t key,
				void **value)
{
	int index = floor_index(node, key);
	struct address_node *right;
	void *item = *value;

	if (node->leaf) {
		*value = NULL;
		if (index < 0 || node->keys[index] != key)
			return insert_entry(tree, node, index + 1, key, item);
		*value = node->items[index];
		node->items[index] = item;
		return NULL;
	}
	if (index < 0)
		node->keys[++index] = key;
	right = put(tree, node->items[index], key, value);
	return right ? insert_entry(tree, node, index + 1, right->keys[0], right) : NULL;
}

void *address_tree_put(struct address_tree *tree, uint64_t key, void *value)
{
	struct address_node *leaf = hinted_leaf(tree, key), *left, *right;

	if (leaf && leaf->count < FANOUT) {
		put(tree, leaf, key, &value);
		return value;
	}
	left = tree->root ?: node_new(tree, true);
	right = put(tree, left, key, &value);
	tree->root = left;
	if (right) {
		tree->root = node_new(tree, false);
		insert_entry(tree, tree->root, 0, left->keys[0], left);
		insert_entry(tree, tree->root, 1, right->keys[0], right);
	}
	return value;
}

/* Joins the children at index and after it, if that leaves room to spare. */
static bool merge_children(struct address_tree *tree, struct address_node *node, int index)
{
	struct address_node *left, *right;

	if (index < 0 || index + 1 >= node->count)
		return false;
	left = node->items[index];
	right = node->items[index + 1];
	if (left->count + right->count > FANOUT * 3 / 4)
		return false;
	move_entries(left, left->count, right, 0, right->count);
	left->count += right->count;
	node_free(tree, right);
	remove_entry(node, index + 1);
	return true;
}

static void *take(struct address_tree *tree, struct address_node *node, uint64_t key)
{
	int index = floor_index(node, key);
	struct address_node *child;
	void *value;

	if (index < 0 || (node->leaf && node->keys[index] != key))
		return NULL;
	if (node->leaf) {
		value = node->items[index];
		remove_entry(node, index);
		return value;
	}
	child = node->items[index];
	value = take(tree, child, key);
	if (!child->count) {
		node_free(tree, child);
		remove_entry(node, index);
		return value;
	}
	node->keys[index] = child->keys[0];
	if (child->count < SPARSE && !merge_children(tree, node, index))
		merge_children(tree, node, index - 1);
	return value;
}

void *address_tree_take(struct address_tree *tree, uint64_t key)
{
	struct address_node *leaf = hinted_leaf(tree, key), *root = tree->root;
	void *value;

	if (leaf && leaf->count > SPARSE)
		return take(tree, leaf, key);
	value = root ? take(tree, root, key) : NULL;
	while (root && root->count <= !root->leaf) {
		tree->root = root->count ? root->items[0] : NULL;
		node_free(tree, root);
		root = tree->root;
	}
	return value;
}

static void *find_floor(const struct address_tree *tree, uint64_t key, bool exact)
{
	for (const struct address_node *node = hinted_leaf(tree, key) ?: tree->root; node;) {
		int index = floor_index(node, key);

		if (index < 0)
			break;
		if (node->leaf)
			return exact && node->keys[index] != key ? NULL : node->items[index];
		node = node->items[index];
	}
	return NULL;
}

void *address_tree_get(const struct address_tree *tree, uint64_t key)
{
	return find_floor(tree, key, true);
}

void *address_tree_floor(const struct address_tree *tree, uint64_t key)
{
	return find_floor(tree, key, false);
}

static void prefetch_node(const struct address_node *node)
{
#pragma GCC unroll 8
	for (size_t offset = 0; offset < sizeof(*node); offset += CACHE_LINE)
		__builtin_prefetch((const char *)node + offset);
}

void address_tree_prefetch(struct address_probe *probes, size_t count)
{
	for (struct address_probe *probe = probes; probe < probes + count; probe++) {
		struct address_tree *tree = probe->tree;

		if (!tree->hints)
			tree->hints = xcalloc(1 << HINT_BITS, sizeof(struct address_node *));
		probe->node = tree->root;
	}
	while (count) {
		size_t left = 0;

		for (const struct address_probe *probe = probes; probe < probes + count; probe++) {
			struct address_node *node = probe->node;
			int index = floor_index(node, probe->key);
			void *item = node->items[MAX(index, 0)];

			if (node->leaf) {
				__builtin_prefetch(item);
				*hint_for(probe->tree, probe->key) = node;
				continue;
			}
			prefetch_node(item);
			probes[left++] = (struct address_probe){ probe->tree, probe->key, item };
		}
		count = left;
	}
}

static void visit_node(const struct address_node *node, address_visit_fn *visit, void *context)
{
	for (int i = 0; i < node->count; i++) {
		if (node->leaf)
			visit(context, node->items[i]);
		else
			visit_node(node->items[i], visit, context);
	}
}

void address_tree_visit(const struct address_tree *tree, address_visit_fn *visit, void *context)
{
	if (tree->root)
		visit_node(tree->root, visit, context);
}

void address_tree_clear(struct address_tree *tree)
{
	slab_clear(&tree->nodes);
	free(tree->hints);
	*tree = (struct address_tree){ 0 };
}

#include "model/address_tree.h"

#include <stdbool.h>
#include <string.h>

#include "base/containers.h"

#define FANOUT	   32
#define CACHE_LINE 64

/* Never empty. An inner node's items are its children, and its keys their smallest keys. */
struct address_node {
	int count;
	bool leaf;
	uint64_t keys[FANOUT];
	void *items[FANOUT];
};

/* The last key that is at most key, or -1. */
static int floor_index(const struct address_node *node, uint64_t key)
{
	int index = 0;

	/* All of the node's lines are then on their way at once. */
#pragma GCC unroll 8
	for (size_t offset = CACHE_LINE; offset < sizeof(*node); offset += CACHE_LINE)
		__builtin_prefetch((const char *)node + offset);
	for (int left = node->count; left > 1; left -= left / 2)
		index = node->keys[index + left / 2] <= key ? index + left / 2 : index;
	return node->keys[index] <= key ? index : -1;
}

static void move_entries(struct address_node *to, int to_index, const struct address_node *from,
			 int from_index, int count)
{
	memmove(to->keys + to_index, from->keys + from_index, count * sizeof(*to->keys));
	memmove(to->items + to_index, from->items + from_index, count * sizeof(*to->items));
}

static struct address_node *node_new(bool leaf)
{
	struct address_node *node = xcalloc(1, sizeof(*node));

	node->leaf = leaf;
	return node;
}

/* Returns the new right half if the node had to split. */
static struct address_node *insert_entry(struct address_node *node, int index, uint64_t key,
					 void *item)
{
	struct address_node *right = NULL;

	if (node->count == FANOUT) {
		right = node_new(node->leaf);
		right->count = node->count = FANOUT / 2;
		move_entries(right, 0, node, FANOUT / 2, FANOUT / 2);
		if (index > FANOUT / 2) {
			node = right;
			index -= FANOUT / 2;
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
}

static struct address_node *put(struct address_node *node, uint64_t key, void *value, void **old)
{
	int index = floor_index(node, key);
	struct address_node *right;

	if (node->leaf) {
		if (index < 0 || node->keys[index] != key)
			return insert_entry(node, index + 1, key, value);
		*old = node->items[index];
		node->items[index] = value;
		return NULL;
	}
	if (index < 0)
		node->keys[++index] = key;
	right = put(node->items[index], key, value, old);
	return right ? insert_entry(node, index + 1, right->keys[0], right) : NULL;
}

void *address_tree_put(struct address_tree *tree, uint64_t key, void *value)
{
	struct address_node *left = tree->root, *right;
	void *old = NULL;

	if (!left) {
		tree->root = node_new(true);
		insert_entry(tree->root, 0, key, value);
	} else if ((right = put(left, key, value, &old))) {
		tree->root = node_new(false);
		insert_entry(tree->root, 0, left->keys[0], left);
		insert_entry(tree->root, 1, right->keys[0], right);
	}
	return old;
}

/* Joins the children at index and after it, if that leaves room to spare. */
static bool merge_children(struct address_node *node, int index)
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
	free(right);
	remove_entry(node, index + 1);
	return true;
}

static void *take(struct address_node *node, uint64_t key)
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
	value = take(child, key);
	if (!child->count) {
		free(child);
		remove_entry(node, index);
		return value;
	}
	node->keys[index] = child->keys[0];
	if (child->count < FANOUT / 4 && !merge_children(node, index))
		merge_children(node, index - 1);
	return value;
}

void *address_tree_take(struct address_tree *tree, uint64_t key)
{
	struct address_node *root = tree->root;
	void *value = root ? take(root, key) : NULL;

	while (root && root->count <= !root->leaf) {
		tree->root = root->count ? root->items[0] : NULL;
		free(root);
		root = tree->root;
	}
	return value;
}

static void *find_floor(const struct address_tree *tree, uint64_t key, bool exact)
{
	for (const struct address_node *node = tree->root; node;) {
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

static void free_node(struct address_node *node)
{
	for (int i = 0; node && !node->leaf && i < node->count; i++)
		free_node(node->items[i]);
	free(node);
}

void address_tree_clear(struct address_tree *tree)
{
	free_node(tree->root);
	tree->root = NULL;
}

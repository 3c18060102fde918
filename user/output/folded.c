/* Stacks that differ only in lines or addresses are one here, so they are merged in a tree. */
#include "output/folded.h"

#include <inttypes.h>
#include <string.h>

#include "base/containers.h"
#include "base/text.h"
#include "output/wording.h"

#define ROOT UINT32_MAX

const char *const folded_weight_names[FOLDED_WEIGHTS] = {
	"live-bytes", "live-blocks", "peak-bytes", "allocated-bytes", "allocs",
};

struct node {
	struct {
		uint32_t caller; /* an index, or ROOT */
		uint32_t name;
	} key;
	uint64_t weight;
};

struct tree {
	const struct pool_choice *choice;
	struct names names;
	uint32_t **frame_names; /* by frame; innermost first, and NULL until asked for */
	struct node *nodes;	/* a hash map */
	uint32_t *path;		/* the names of one stack, innermost first */
	uint32_t *last_nodes;	/* of the stack before it, outermost first */
};

/* A semicolon would part the name, and a line's first sign can make it a formula or a comment. */
static uint32_t name_id(struct tree *tree, const char *text)
{
	char *safe = text_printable(text), *inert = NULL;
	uint32_t id;

	for (char *sign = safe; (sign = strchr(sign, ';'));)
		*sign = ':';
	if (*safe && strchr("=+-@# ", *safe))
		inert = xasprintf("\\x%02x%s", *safe, safe + 1);
	id = names_intern(&tree->names, inert ?: safe);
	free(inert);
	free(safe);
	return id;
}

static struct words nameless(const struct stack_line *line)
{
	return words_of("%.200s%s0x%" PRIx64, line->module ? basename(line->module) : "",
			line->module ? "+" : "", line->address);
}

static const uint32_t *frame_names(struct tree *tree, uint32_t frame)
{
	if (!tree->frame_names[frame]) {
		struct stack_line *lines = stacks_frame_lines(tree->choice->model->stacks, frame);

		array_for_each(line, lines)
			arrput(tree->frame_names[frame],
			       name_id(tree, line->function ?: nameless(line).text));
		arrfree(lines);
	}
	return tree->frame_names[frame];
}

static void add_path(struct tree *tree, uint64_t weight)
{
	size_t depth = arrlenu(tree->path);
	uint32_t caller = ROOT;

	for (size_t level = 0; level < depth; level++) {
		struct node node = { .key = { caller, tree->path[depth - 1 - level] } };

		if (level >= arrlenu(tree->last_nodes) ||
		    tree->nodes[tree->last_nodes[level]].key.name != node.key.name) {
			ptrdiff_t index = hmgeti(tree->nodes, node.key);

			if (index < 0) {
				index = hmlen(tree->nodes);
				hmputs(tree->nodes, node);
			}
			arrsetlen(tree->last_nodes, level + 1);
			tree->last_nodes[level] = index;
		}
		caller = tree->last_nodes[level];
	}
	if (caller != ROOT)
		tree->nodes[caller].weight += weight;
}

static uint64_t weight_of(const struct pool *pool, const struct tally *tally,
			  enum folded_weight weight)
{
	const uint64_t values[FOLDED_WEIGHTS] = {
		[FOLDED_LIVE_BYTES] = tally->live_bytes,
		[FOLDED_LIVE_BLOCKS] = tally->live_blocks,
		[FOLDED_PEAK_BYTES] = pool_bytes_at_peak(pool, tally),
		[FOLDED_ALLOCATED_BYTES] = tally->allocated_bytes,
		[FOLDED_ALLOCS] = tally->allocs,
	};

	return values[weight];
}

static void add_pool(struct tree *tree, const struct pool *pool, enum folded_weight weight)
{
	const struct pool **pools = tree->choice->pools;
	const struct stacks *stacks = tree->choice->model->stacks;
	uint32_t *roots = NULL;

	if (arrlen(pool->family->pools) > 1)
		arrput(roots, name_id(tree, wording_pool(pool).text));
	if (pools[0]->family != arrlast(pools)->family)
		arrput(roots, name_id(tree, wording_process(pool->family->process).text));
	array_for_each(site, pool->sites) {
		uint64_t value = weight_of(pool, &site->tally, weight);
		const char *missing = pool_choice_missing_frames(tree->choice, site->key);

		if (!value)
			continue;
		array_clear(tree->path);
		for (uint32_t position = stacks_first(stacks, site->key); position;) {
			const uint32_t *names = frame_names(tree, stacks_next(stacks, &position));

			array_for_each(name, names)
				arrput(tree->path, *name);
		}
		if (missing)
			arrput(tree->path, name_id(tree, missing));
		array_for_each(root, roots)
			arrput(tree->path, *root);
		add_path(tree, value);
	}
	arrfree(roots);
}

static void print_node(struct tree *tree, uint32_t index, FILE *out)
{
	array_clear(tree->path);
	for (uint32_t at = index; at != ROOT; at = tree->nodes[at].key.caller)
		arrput(tree->path, tree->nodes[at].key.name);
	for (ptrdiff_t i = arrlen(tree->path) - 1; i >= 0; i--) {
		fputs_unlocked(names_text(&tree->names, tree->path[i]), out);
		fputc_unlocked(i ? ';' : ' ', out);
	}
	fprintf(out, "%" PRIu64 "\n", tree->nodes[index].weight);
}

void folded_print(const struct pool_choice *choice, enum folded_weight weight, FILE *out)
{
	uint32_t frames = stacks_frame_count(choice->model->stacks);
	struct tree tree = { choice, .frame_names = xcalloc(frames + 1, sizeof(uint32_t *)) };

	array_for_each(pool, choice->pools)
		add_pool(&tree, *pool, weight);
	map_for_each(node, tree.nodes)
		if (node->weight)
			print_node(&tree, node - tree.nodes, out);

	for (uint32_t frame = 1; frame <= frames; frame++)
		arrfree(tree.frame_names[frame]);
	free(tree.frame_names);
	names_clear(&tree.names);
	hmfree(tree.nodes);
	arrfree(tree.path);
	arrfree(tree.last_nodes);
}

/*
 * The call trees behind the flame graphs. A tree takes the sites that matter most while it has
 * room; the rest add their bytes as far as their callers are there, so every width is exact.
 */
#include "output/html_parts.h"

#include <string.h>

#include "base/containers.h"
#include "events/python_frames.h"
#include "output/stack_text.h"

/* In bytes of the page. */
#define ROOM	   (2500 * 1000)
#define NODE_COST  32
#define FRAME_COST 12

enum frame_kind {
	FRAME_NATIVE,
	FRAME_PYTHON,
	FRAME_NOTE, /* says why frames are missing */
};

/* The model keeps each string once, so pointers tell them apart. */
struct frame_key {
	const char *function;
	const char *place;
	uint64_t number;
};

struct frame_entry {
	struct frame_key key;
};

/* Its number is its index in the map plus 1; the root is 0. */
struct node {
	uint64_t key; /* parent << 32 | frame */
	uint64_t bytes[MEASURES];
};

struct path_step {
	struct frame_key frame;
	uint32_t node; /* its index */
};

struct tree {
	struct node *nodes;
	struct path_step *last_path; /* outermost first; the next one mostly starts the same */
	uint64_t cut_sites;
};

struct forest {
	const struct stacks *stacks;
	struct frame_entry *frames;
	cJSON *frames_json;
	int64_t room; /* of the tree that is being built */
};

struct ranked_site {
	const struct site_summary *site;
	double share; /* the largest by any measure */
};

static struct frame_key key_of(const struct stack_line *line)
{
	return (struct frame_key){ line->function, line->file ?: line->module,
				   line->function ? line->line : line->address };
}

/* -1 if it is new, and there is no room for it. */
static ptrdiff_t find_frame(struct forest *forest, const struct stack_line *line)
{
	struct frame_key key = key_of(line);
	ptrdiff_t index = hmgeti(forest->frames, key);
	enum frame_kind kind = is_python_module(line->module) ? FRAME_PYTHON : FRAME_NATIVE;
	char *function, *place;
	cJSON *json;

	if (index >= 0 || forest->room <= 0)
		return index;
	if (!line->module && !line->address)
		kind = FRAME_NOTE;
	function = stack_text_function(line);
	place = stack_text_place(line);
	json = cJSON_CreateStringArray(
		(const char *[]){ function, kind == FRAME_NOTE ? "" : place }, 2);
	html_append_u64(json, kind);
	cJSON_AddItemToArray(forest->frames_json, json);
	forest->room -= FRAME_COST + strlen(function) + strlen(place);
	free(function);
	free(place);
	hmputs(forest->frames, (struct frame_entry){ key });
	return hmlen(forest->frames) - 1;
}

/* Likewise, for the node of a line that is `level` calls down the last path. */
static ptrdiff_t find_node(struct forest *forest, struct tree *tree, const struct stack_line *line,
			   size_t level)
{
	struct frame_key wanted = key_of(line);
	ptrdiff_t frame, index;
	uint64_t key;

	if (level < arrlenu(tree->last_path)) {
		const struct path_step *step = &tree->last_path[level];

		if (step->frame.function == wanted.function && step->frame.place == wanted.place &&
		    step->frame.number == wanted.number)
			return step->node;
		stbds_header(tree->last_path)->length = level;
	}
	frame = find_frame(forest, line);
	if (frame < 0)
		return -1;
	key = (level ? arrlast(tree->last_path).node + 1ULL : 0) << 32 | frame;
	index = hmgeti(tree->nodes, key);
	if (index < 0 && forest->room <= 0)
		return -1;
	if (index < 0) {
		index = hmlen(tree->nodes);
		hmputs(tree->nodes, (struct node){ .key = key });
		forest->room -= NODE_COST;
	}
	arrput(tree->last_path, ((struct path_step){ wanted, index }));
	return index;
}

static void add_path(struct forest *forest, struct tree *tree, const struct stack_line *lines,
		     const struct site_summary *site)
{
	uint64_t bytes[MEASURES];

	for (int measure = 0; measure < MEASURES; measure++)
		bytes[measure] = html_measures[measure](site);
	for (size_t level = 0, depth = arrlenu(lines); level < depth; level++) {
		ptrdiff_t index = find_node(forest, tree, &lines[depth - 1 - level], level);

		if (index < 0) {
			tree->cut_sites++;
			return;
		}
		for (int measure = 0; measure < MEASURES; measure++)
			tree->nodes[index].bytes[measure] += bytes[measure];
	}
}

static struct stack_line *lines_of(const struct stacks *stacks, uint32_t stack, bool python_only)
{
	struct stack_line *lines = stack_text_lines(stacks, stack);
	const char *note = NULL;
	size_t kept = 0;

	array_for_each(line, lines)
		if (!python_only || is_python_module(line->module))
			lines[kept++] = *line;
	if (!lines)
		note = stack == STACK_INHERITED ? "(from before the capture)" : "(no stack)";
	else if (!kept)
		note = "(no Python frame)";
	else if (stacks_truncated(stacks, stack))
		note = "(outer frames not known)";
	arrsetlen(lines, kept);
	if (note)
		arrput(lines, (struct stack_line){ .function = note });
	return lines;
}

static void add_site(struct forest *forest, struct tree *tree, const struct site_summary *site,
		     bool python_only)
{
	struct stack_line *lines = lines_of(forest->stacks, site->site->key, python_only);

	add_path(forest, tree, lines, site);
	arrfree(lines);
}

/* Once the tree is full, order no longer matters, and the pool's own puts like paths together. */
static void add_sites(struct forest *forest, struct tree *tree, const struct pool_summary *pool,
		      const struct ranked_site *sites, bool python_only)
{
	bool *is_left = xcalloc(arrlenu(pool->sites), sizeof(*is_left));

	array_for_each(each, sites) {
		if (forest->room > 0)
			add_site(forest, tree, each->site, python_only);
		else
			is_left[each->site - pool->sites] = true;
	}
	array_for_each(site, pool->sites)
		if (is_left[site - pool->sites])
			add_site(forest, tree, site, python_only);
	free(is_left);
}

/* "nodes" is flat: the parent, the frame and the bytes of each in turn, parents first. */
static void add_tree(struct forest *forest, const struct html_pool *pool,
		     const struct ranked_site *sites, bool python_only)
{
	cJSON *json = cJSON_AddObjectToObject(pool->json, python_only ? "python" : "native");
	cJSON *nodes = cJSON_AddArrayToObject(json, "nodes");
	struct tree tree = { 0 };

	add_sites(forest, &tree, pool->summary, sites, python_only);
	map_for_each(node, tree.nodes) {
		html_append_u64(nodes, node->key >> 32);
		html_append_u64(nodes, (uint32_t)node->key);
		for (int measure = 0; measure < MEASURES; measure++)
			html_append_u64(nodes, node->bytes[measure]);
	}
	json_add_u64(json, "cut_sites", tree.cut_sites);
	hmfree(tree.nodes);
	arrfree(tree.last_path);
}

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked_site *a = left, *b = right;

	return COMPARE(b->share, a->share) ?: COMPARE(a->site, b->site);
}

static struct ranked_site *rank_sites(const struct html_pool *pool)
{
	struct ranked_site *sites = NULL;

	array_for_each(site, pool->summary->sites) {
		double share = 0;

		for (int measure = 0; measure < MEASURES; measure++)
			share = MAX(share, (double)html_measures[measure](site) /
						   MAX(pool->totals[measure], 1));
		if (share > 0)
			arrput(sites, ((struct ranked_site){ site, share }));
	}
	array_sort(sites, compare_ranked);
	return sites;
}

/* A new array, indexed by frame; NULL if no frame is Python's. */
static bool *find_python_frames(const struct stacks *stacks)
{
	uint32_t count = stacks_frame_count(stacks);
	bool *is_python = NULL;

	for (uint32_t frame = 1; frame <= count; frame++) {
		struct stack_line *lines = stacks_frame_lines(stacks, frame);

		if (is_python_module(lines->module)) {
			is_python = is_python ?: xcalloc(count + 1, sizeof(*is_python));
			is_python[frame] = true;
		}
		arrfree(lines);
	}
	return is_python;
}

static bool has_python(const struct stacks *stacks, const bool *is_python,
		       const struct ranked_site *sites)
{
	array_for_each(each, sites)
		for (uint32_t position = stacks_first(stacks, each->site->site->key); position;)
			if (is_python[stacks_next(stacks, &position)])
				return true;
	return false;
}

void html_add_flames(const struct html_page *page)
{
	struct forest forest = {
		.stacks = page->model->stacks,
		.frames_json = cJSON_AddArrayToObject(page->json, "frames"),
	};
	bool *is_python = find_python_frames(forest.stacks);
	int64_t room = ROOM;

	array_for_each(pool, page->pools) {
		struct ranked_site *sites = rank_sites(pool);
		/* Each may use a good part of what those before it left. */
		int64_t granted = room / MIN(page->pools + arrlen(page->pools) - pool,
					     pool->major ? 3 : HTML_MAX_POOLS);
		int64_t held_back = 0;

		if (is_python && has_python(forest.stacks, is_python, sites)) {
			held_back = granted / 2;
			forest.room = granted - held_back;
			add_tree(&forest, pool, sites, true);
		} else {
			forest.room = granted;
		}
		forest.room += held_back;
		add_tree(&forest, pool, sites, false);
		room -= granted - forest.room;
		arrfree(sites);
	}
	hmfree(forest.frames);
	free(is_python);
}

#include "trace/probe_plan.h"

#include <string.h>

#include "base/containers.h"
#include "elf/probe_site.h"
#include "elf/thread_cache.h"

struct match {
	struct elf_function function;
	int row;
};

struct search {
	struct probe_table *table;
	struct match *matches;
	bool has_malloc; /* perhaps under a prefix */
	bool has_plain_malloc;
	bool is_sampler;
	bool is_known_allocator;
	bool has_python;
};

static void match_function(void *context, const struct elf_function *function)
{
	struct search *search = context;
	struct match match = { *function, probe_table_find(search->table, function->name) };
	const struct probe_row *row;

	search->has_python |= strcmp(function->name, PYTHON_MARKER_FUNCTION) == 0;
	search->is_known_allocator |= probe_table_is_hallmark(function->name);
	if (match.row < 0)
		return;
	row = probe_table_row(search->table, match.row);
	search->has_plain_malloc |=
		row->traits & ROW_IS_MALLOC && !strcmp(function->name, row->symbol);
	search->is_sampler |= row->shape.action == ACTION_SAMPLER;
	match.function.name = row->symbol;
	search->has_malloc |= !!(row->traits & ROW_IS_MALLOC);
	arrput(search->matches, match);
}

static void match_unnamed(struct elf_file *file, struct search *search)
{
	struct elf_function release;

	array_for_each(match, search->matches) {
		if (strcmp(match->function.name, "free") != 0)
			continue;
		if (thread_cache_find_release(file, &match->function, &release))
			match_function(search, &release);
		return;
	}
}

static int compare_rows(const void *a, const void *b)
{
	return COMPARE(((const struct match *)a)->row, ((const struct match *)b)->row);
}

static bool is_planned(const struct probe_plan *plan, uint64_t function_address, uint64_t offset)
{
	array_for_each(probe, plan->probes)
		if (probe->function_address == function_address || probe->offset == offset)
			return true;
	return false;
}

static void add_probe(struct probe_plan *plan, struct elf_file *file, uint64_t address,
		      struct planned_probe probe)
{
	if (!elf_file_offset_of(file, address, &probe.offset) ||
	    is_planned(plan, UINT64_MAX, probe.offset))
		return;
	plan->channels |= CHANNEL_BIT(probe.site.channel);
	arrput(plan->probes, probe);
}

static void add_exits(struct probe_plan *plan, struct elf_file *file, uint64_t *addresses,
		      struct planned_probe probe, bool is_memset)
{
	probe.site.shape = (struct call_shape){ .action = ACTION_RETURN, .given = is_memset };
	probe.emulated = is_memset || elf_file_machine(file) == EM_AARCH64;
	array_for_each(address, addresses)
		add_probe(plan, file, *address, probe);
	arrfree(addresses);
}

/* In place of a return probe. False if the function must be left out. */
static bool plan_returns(struct probe_plan *plan, struct elf_file *file, const struct match *match,
			 struct planned_probe *entry)
{
	struct call_shape *shape = &entry->site.shape;
	uint64_t *returns = NULL;
	bool is_complete = probe_site_returns(file, &match->function, &returns) == 0;

	if (!is_complete && entry->site.channel >= CHANNEL_CUSTOM) {
		arrfree(returns);
		return false;
	}
	/* A built-in one that leaves by a jump mostly goes to another, whose return ends both. */
	shape->flags |= CALL_NO_RETURN_PROBE | (is_complete ? 0 : CALL_MAY_RETURN_UNSEEN);
	add_exits(plan, file, returns, *entry, false);
	/* But calloc goes to memset. */
	if (entry->site.channel == CHANNEL_HEAP && shape->count && !shape->released)
		add_exits(plan, file, probe_site_plt_jumps(file, &match->function), *entry, true);
	return true;
}

static unsigned int arguments_read(const struct call_shape *shape)
{
	if (shape->action != ACTION_ALLOCATE && shape->action != ACTION_FREE)
		return MAX_ARGUMENTS;
	return MAX(MAX(MAX(shape->size, shape->count), MAX(shape->released, shape->result)),
		   MAX(shape->given, shape->detail));
}

static void plan_function(struct probe_plan *plan, struct elf_file *file,
			  const struct probe_table *table, const struct match *match,
			  bool allow_return_probes)
{
	const struct probe_row *row = probe_table_row(table, match->row);
	const struct call_shape *shape = &row->shape;
	struct probe_site site =
		probe_site_choose_reading(file, &match->function, arguments_read(shape),
					  shape->action == ACTION_FREE && shape->released == 1);
	struct planned_probe probe = {
		.function_address = match->function.address,
		.emulated = site.emulated,
		.site = { *shape, row->channel, probe_table_channel(table, row->channel)->level,
			  .row = match->row, .function_size = match->function.size },
	};

	if (shape->action == ACTION_ALLOCATE || shape->action == ACTION_MSTX) {
		probe.has_return_probe = allow_return_probes && !(row->traits & ROW_MAY_THROW);
		if (!probe.has_return_probe && !plan_returns(plan, file, match, &probe)) {
			arrput(plan->refused_rows, match->row);
			return;
		}
	}
	add_probe(plan, file, site.address, probe);
}

static void plan_python(struct probe_plan *plan, struct elf_file *file)
{
	const struct elf_function *destructor;
	struct probe_site site;

	plan->python = python_binary_read(file);
	if (!plan->python->version)
		return;
	destructor = &plan->python->code_destructor;
	site = probe_site_choose_reading(file, destructor, 1, false);
	add_probe(plan, file, site.address,
		  (struct planned_probe){
			  .function_address = destructor->address,
			  .emulated = site.emulated,
			  .site = { .shape.action = ACTION_PYTHON_CODE_FREE,
				    .channel = CHANNEL_PROCESS },
		  });
}

struct probe_plan probe_plan_make(struct elf_file *file, struct probe_table *table,
				  bool allow_return_probes)
{
	struct search search = { .table = table };
	struct probe_plan plan = { 0 };

	elf_file_each_function(file, match_function, &search);
	match_unnamed(file, &search);
	array_sort(search.matches, compare_rows);
	array_for_each(match, search.matches) {
		const struct probe_row *row = probe_table_row(table, match->row);
		bool is_heap = row->channel == CHANNEL_HEAP;

		/* The sampler's malloc only calls the real one. */
		if (search.is_sampler && row->shape.action != ACTION_SAMPLER)
			continue;
		/* libstdc++'s `new` only calls malloc, which is far cheaper to probe. */
		if (is_heap && !search.has_malloc)
			continue;
		if (!is_planned(&plan, match->function.address, UINT64_MAX))
			plan_function(&plan, file, table, match,
				      allow_return_probes &&
					      (!is_heap || search.is_known_allocator));
	}
	plan.is_sampler = search.is_sampler && plan.probes;
	plan.evades_sampler = search.has_malloc && !search.has_plain_malloc;
	if (search.has_python)
		plan_python(&plan, file);
	arrfree(search.matches);
	return plan;
}

void probe_plan_free(struct probe_plan *plan)
{
	arrfree(plan->probes);
	arrfree(plan->refused_rows);
	free(plan->python);
}

bool probe_plan_is_heap_code(const struct probe_plan *plan, uint64_t address)
{
	if (plan->is_sampler)
		return true;
	array_for_each(probe, plan->probes)
		if (probe->site.channel == CHANNEL_HEAP &&
		    address - probe->function_address < probe->site.function_size)
			return true;
	return false;
}

uint64_t probe_plan_locate(const struct elf_file *file, const struct planned_probe *probe,
			   uint64_t probe_address, const char *variable)
{
	uint64_t in_file, probe_in_file;

	if (!elf_file_find_object(file, variable, &in_file) ||
	    !elf_file_address_of(file, probe->offset, &probe_in_file))
		return 0;
	return probe_address - probe_in_file + in_file;
}

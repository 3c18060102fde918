/* MSTX's heaps and regions. Fields that torch_npu and MindSpore leave unset are never used. */
#include <sys/param.h>

#include "bpf/mstx_abi.h"
#include "hook/mstx.h"
#include "hook/site.h"
#include "hook/table.h"

#define AT(type, address) ((type *)(uintptr_t)(address))

static struct hook_item item_of(const struct mstx_range *range)
{
	return (struct hook_item){ .address = range->address,
				   .size = MIN(range->size, UINT64_MAX - range->address),
				   .device = range->device };
}

static uint64_t register_heap(const void *handle, const struct mstx_heap_description *heap)
{
	const struct hook_name *domain = hook_domain_of(handle);
	struct hook_item item;
	struct hook_call call = { .kind = HOOK_HEAP_REGISTER,
				  .count = 1,
				  .items = (uintptr_t)&item };

	if (!heap || !heap->range)
		return 0;
	item = item_of(AT(struct mstx_range, heap->range));
	if (table_enter(&call, domain, &item))
		site_send(&call, domain);
	return item.handle;
}

static void unregister_heap(const void *handle, uint64_t heap)
{
	const struct hook_name *domain = hook_domain_of(handle);
	struct hook_item item = { .reference = heap, .by_handle = true };
	struct hook_call call = { .kind = HOOK_HEAP_UNREGISTER,
				  .count = 1,
				  .items = (uintptr_t)&item };

	table_enter(&call, domain, &item);
	site_send(&call, domain);
}

static void register_regions(const void *handle, const struct mstx_register_batch *batch)
{
	const struct hook_name *domain = hook_domain_of(handle);
	struct hook_item items[HOOK_MAX_ITEMS];
	struct hook_call call = {
		.kind = HOOK_REGIONS_REGISTER,
		.items = (uintptr_t)items,
		.return_address = (uintptr_t)__builtin_return_address(0),
		.stack_pointer = (uintptr_t)__builtin_dwarf_cfa(),
		/* Asking for our frame makes the compiler build one, which begins with this. */
		.frame_pointer = *(const uintptr_t *)__builtin_frame_address(0),
	};

	if (!batch || !batch->ranges)
		return;
	if (!domain->rule.heap_is_total)
		call.heap = batch->heap;
	for (uint64_t done = 0; done < batch->count; done += call.count) {
		call.count = MIN(batch->count - done, HOOK_MAX_ITEMS);
		for (uint32_t i = 0; i < call.count; i++)
			items[i] = item_of(AT(struct mstx_range, batch->ranges) + done + i);
		table_enter(&call, domain, items);
		for (uint32_t i = 0; i < call.count; i++) {
			if (domain->rule.heap_is_total)
				items[i].handle = 0;
			else if (batch->handles_out)
				AT(uint64_t, batch->handles_out)[done + i] = items[i].handle;
		}
		site_send(&call, domain);
	}
}

static void unregister_regions(const void *handle, const struct mstx_unregister_batch *batch)
{
	const struct hook_name *domain = hook_domain_of(handle);
	struct hook_item items[HOOK_MAX_ITEMS];
	struct hook_call call = { .kind = HOOK_REGIONS_UNREGISTER, .items = (uintptr_t)items };

	if (!batch || !batch->references)
		return;
	for (uint64_t done = 0; done < batch->count; done += call.count) {
		call.count = MIN(batch->count - done, HOOK_MAX_ITEMS);
		for (uint32_t i = 0; i < call.count; i++) {
			const struct mstx_reference *given =
				AT(struct mstx_reference, batch->references) + done + i;

			items[i] = (struct hook_item){
				.reference = given->value,
				.by_handle =
					domain_releases_by_handle(&domain->rule, given->by_handle),
			};
		}
		table_enter(&call, domain, items);
		site_send(&call, domain);
	}
}

const handler_fn mstx_memory_handlers[MAX_FUNCTIONS] = {
	[MSTX_HEAP_REGISTER] = HANDLER(register_heap),
	[MSTX_HEAP_UNREGISTER] = HANDLER(unregister_heap),
	[MSTX_REGIONS_REGISTER] = HANDLER(register_regions),
	[MSTX_REGIONS_UNREGISTER] = HANDLER(unregister_regions),
};

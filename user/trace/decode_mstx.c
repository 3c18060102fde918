#include "trace/decode_mstx.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/containers.h"
#include "target/hook_state.h"
#include "trace/decode_memory.h"
#include "trace/process_events.h"

/* A handle is good in the whole process. With no tool it is NULL, and stands for the thread's
 * latest name. */
struct domain_key {
	uint32_t pid;
	uint32_t tid;
	uint64_t handle;
};

struct named_domain {
	struct domain_key key;
	uint32_t id;
	bool used;
};

struct mstx_decoder {
	struct {
		char *key;
		uint32_t value;
	} * by_name;
	struct named_domain *by_handle;
	bool told_of_merging;
};

struct mstx_decoder *mstx_decoder_new(void)
{
	struct mstx_decoder *decoder = xcalloc(1, sizeof(*decoder));

	sh_new_arena(decoder->by_name);
	return decoder;
}

void mstx_decoder_free(struct mstx_decoder *decoder)
{
	if (!decoder)
		return;
	shfree(decoder->by_name);
	hmfree(decoder->by_handle);
	free(decoder);
}

void mstx_decoder_forget(struct mstx_decoder *decoder, const struct process *process)
{
	for (ptrdiff_t i = hmlen(decoder->by_handle) - 1; i >= 0; i--) {
		struct domain_key key = decoder->by_handle[i].key;

		if (key.pid == process->options.pid)
			(void)hmdel(decoder->by_handle, key);
	}
}

static struct domain_key key_of(const struct process *process, const struct record *head,
				uint64_t handle)
{
	return (struct domain_key){ process->options.pid, handle ? 0 : head->tid, handle };
}

static uint32_t domain_id(struct mstx_decoder *decoder, struct process *process,
			  const struct record *head, const char *name)
{
	uint32_t id = shget(decoder->by_name, name);

	if (!id) {
		struct event event = decode_head(process, head, EVENT_DOMAIN);

		id = shlen(decoder->by_name) + 1;
		shput(decoder->by_name, name, id);
		event.domain = (struct event_domain){ id, name };
		decode_deliver(process, &event);
	}
	return id;
}

static uint32_t name_domain(struct mstx_decoder *decoder, struct process *process,
			    const struct record *head, uint64_t handle, const char *name)
{
	struct domain_key key = key_of(process, head, handle);
	uint32_t id = domain_id(decoder, process, head, name);
	const struct named_domain *before = hmgetp_null(decoder->by_handle, key);

	if (!handle && before && !before->used && before->id != id && !decoder->told_of_merging) {
		decoder->told_of_merging = true;
		emit_notice(
			&process->context->emitter, process->options.pid, NOTICE_MEMORY,
			"With no tool injected, MSTX domains cannot be told apart, so all show under the name that their thread created last. Start the program under `tideline env`.");
	}
	hmputs(decoder->by_handle, ((struct named_domain){ .key = key, .id = id }));
	return id;
}

static uint32_t find_domain(struct mstx_decoder *decoder, struct process *process,
			    const struct record *head, uint64_t handle)
{
	struct domain_key key = key_of(process, head, handle);
	struct named_domain *known = hmgetp_null(decoder->by_handle, key);
	char name[32];

	if (known) {
		known->used = true;
		return known->id;
	}
	if (!handle)
		return DOMAIN_GLOBAL;
	/* Another tool made it before we came. */
	snprintf(name, sizeof(name), "domain %#" PRIx64, handle);
	return name_domain(decoder, process, head, handle, name);
}

void decode_mstx(struct mstx_decoder *decoder, struct process *process,
		 const struct mstx_record *record)
{
	static const enum event_kind kinds[] = {
		[MSTX_MARK] = EVENT_MARK,
		[MSTX_RANGE_START] = EVENT_RANGE_START,
		[MSTX_RANGE_END] = EVENT_RANGE_END,
	};
	const struct record *head = &record->head;
	const char *text = record->text;
	char constant[MAX_TEXT];
	struct event event;

	/* Without a tool nothing touches the string, so a literal's page may never have been read.
	 */
	if (record->unread_text) {
		text = constant;
		if (!code_map_read_constant(process->code, record->unread_text, constant,
					    sizeof(constant))) {
			process_count_loss(process, head->channel, LOSS_UNREADABLE);
			text = "(unreadable)";
		}
	}
	if (record->call == MSTX_DOMAIN_CREATE) {
		name_domain(decoder, process, head, record->handle, text);
		return;
	}
	event = decode_head(process, head, kinds[record->call]);
	event.mark = (struct event_mark){
		.domain = record->names_domain ? find_domain(decoder, process, head, record->domain)
					       : DOMAIN_GLOBAL,
		.nvtx = record->nvtx,
		.range_id = record->call == MSTX_MARK ? 0 : record->handle,
		.stream = record->call == MSTX_RANGE_END ? 0 : record->stream,
		.text = text,
	};
	decode_deliver(process, &event);
}

void decode_region(struct mstx_decoder *decoder, struct process *process,
		   const struct region_record *record, uint32_t stack)
{
	static const enum event_kind kinds[] = {
		[MSTX_HEAP_REGISTER] = EVENT_HEAP_REGISTER,
		[MSTX_HEAP_UNREGISTER] = EVENT_HEAP_UNREGISTER,
		[MSTX_REGIONS_REGISTER] = EVENT_REGION_REGISTER,
		[MSTX_REGIONS_UNREGISTER] = EVENT_REGION_UNREGISTER,
	};
	struct event event = decode_head(process, &record->head, kinds[record->call]);
	uint32_t domain = DOMAIN_GLOBAL;

	if (record->sequence && record->sequence <= process->hook_sequence)
		return;
	/* The hook's NULL is the global domain itself. */
	if (record->domain || !record->sequence)
		domain = find_domain(decoder, process, &record->head, record->domain);
	if (event.kind == EVENT_HEAP_UNREGISTER || event.kind == EVENT_REGION_UNREGISTER)
		event.release = (struct event_release){
			domain, record->by_handle, record->address,
			record->sequence && record->sequence <= process->hook_unsettled
		};
	else
		event.region = (struct event_region){
			.domain = domain,
			.stack = stack,
			.device = decode_device(record->device),
			.address = record->address,
			.size = MIN(record->size, UINT64_MAX - record->address),
			.handle = record->handle,
			.heap = record->heap,
		};
	decode_deliver(process, &event);
}

struct inheritance {
	struct mstx_decoder *decoder;
	struct process *process;
	struct record head;
};

static void inherit(void *context, const struct hook_registration *entry)
{
	struct inheritance *heir = context;
	struct event event =
		decode_head(heir->process, &heir->head,
			    entry->is_heap ? EVENT_HEAP_REGISTER : EVENT_REGION_REGISTER);

	event.region = (struct event_region){
		.domain = entry->domain ? domain_id(heir->decoder, heir->process, &heir->head,
						    entry->domain)
					: DOMAIN_GLOBAL,
		.device = decode_device(entry->device),
		.inherited = true,
		.address = entry->address,
		.size = entry->size,
		.handle = entry->handle,
		.heap = entry->heap,
	};
	decode_deliver(heir->process, &event);
}

void decode_hook_state(struct mstx_decoder *decoder, struct process *process)
{
	struct inheritance heir = {
		decoder, process, { .tid = process->options.pid, .time_ns = process->scanned_ns }
	};
	struct hook_snapshot snapshot = { 0 };
	int err = hook_state_read(process->live_tid, process->unread_hook_state, inherit, &heir,
				  &snapshot);

	process->unread_hook_state = 0;
	process->hook_sequence = err ? 0 : snapshot.sequence;
	process->hook_unsettled = snapshot.unsettled;
	/* EFAULT and ESRCH: the library is only now being mapped, or the process is gone. */
	if (err && err != -EFAULT && err != -ESRCH)
		emit_notice(
			&process->context->emitter, process->options.pid, NOTICE_MEMORY,
			"The hook library's table could not be read (%s), so its pools show only what changes from now on.",
			err == -EPROTO ? "it is of another version of tideline; restart the service"
				       : strerror(-err));
	if (snapshot.yielded)
		process->slot->has_other_tool = true;
	if (snapshot.unkept)
		emit_notice(
			&process->context->emitter, process->options.pid, NOTICE_MEMORY,
			"The hook library had no room for %s earlier regions, so its pools may show too little.",
			units_count(snapshot.unkept).text);
}

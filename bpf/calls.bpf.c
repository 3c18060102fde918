/* The two uprobe programs. They find what a site is for, and pair each entry with its return. */
#include "bpf/allocation.bpf.h"
#include "bpf/sampler.bpf.h"
#include "bpf/usage.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u32 pid_namespace;
const volatile __u32 shard_count;
const volatile __u32 cpus_per_shard;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_SITES);
	__type(key, struct site_key);
	__type(value, struct call_site);
} sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1 << QUICK_SITE_BITS);
	__type(key, __u32);
	__type(value, struct quick_site);
} quick_sites SEC(".maps");

static __always_inline const struct call_site *find_site(const struct site_key *key)
{
	__u32 index = quick_site_index(key);
	const struct quick_site *quick = bpf_map_lookup_elem(&quick_sites, &index);

	if (quick && quick->key.address == key->address && quick->key.pid == key->pid)
		return &quick->site;
	return bpf_map_lookup_elem(&sites, key);
}

static __always_inline void read_arguments(const struct pt_regs *regs, __u64 *arguments)
{
	arguments[0] = PT_REGS_PARM1(regs);
	arguments[1] = PT_REGS_PARM2(regs);
	arguments[2] = PT_REGS_PARM3(regs);
	arguments[3] = PT_REGS_PARM4(regs);
	arguments[4] = PT_REGS_PARM5(regs);
#ifdef __TARGET_ARCH_arm64
	arguments[5] = regs->user_regs.regs[5];
#else
	arguments[5] = regs->r9;
#endif
}

#ifdef __TARGET_ARCH_arm64
#define FRAME_SEARCH_WORDS 256

/* A function that calls another has put its return address somewhere in its frame. */
__noinline int frame_holds_return(__u64 entry_sp, __u64 sp, __u64 address)
{
	__u64 trampoline = trampoline_address(), slot = entry_sp, word;

#pragma nounroll
	for (int i = 0; i < FRAME_SEARCH_WORDS; i++) {
		slot -= sizeof(word);
		if (slot < sp || bpf_probe_read_user(&word, sizeof(word), (void *)slot))
			break;
		word &= CODE_ADDRESS_MASK;
		if (word && (word == address || word == trampoline))
			return true;
	}
	return false;
}
#endif

/*
 * Whether the function being entered runs inside the call pending on that level. A longjmp or an
 * exception may have abandoned that call, so it is forgotten unless its frame is still there.
 */
static __always_inline bool is_nested(struct thread *thread, __u32 level,
				      const struct pt_regs *regs)
{
	const struct call *call = &thread->calls[level];
	__u64 sp = PT_REGS_SP(regs);

	if (!(thread->pending >> level & 1))
		return false;
#ifdef __TARGET_ARCH_arm64
	if (sp < call->sp && frame_holds_return(call->sp, sp, call->return_address))
		return true;
#endif
	/* A call repeated in a loop has the same return address, unless a probe replaced it. */
	if ((RETURN_SLOT_SIZE ? sp <= call->sp : sp == call->sp) &&
	    !(sp == call->sp && call->return_address && PT_REGS_IP(regs) == call->ip)) {
		__u64 found = return_address(regs, call->sp);

		/* Anyone's return probe on the function replaces it, even for another process. */
		if (found && (found == call->return_address || found == trampoline_address()))
			return true;
	}
	if (call->site.shape.flags & CALL_MAY_RETURN_UNSEEN)
		count_loss(site_origin(&call->site), LOSS_PROBE_MISSED);
	thread->pending &= ~(1U << level);
	return false;
}

/* `delete` may jump to `free`, or call it, and neither has a return probe to tell us. */
static __always_inline bool repeats_last_free(struct thread *thread, const struct call_site *site,
					      const struct pt_regs *regs, __u64 address)
{
	struct last_free *last = &thread->last_free;
	bool forwards = site->shape.flags & CALL_MAY_FORWARD, repeats;
	__u64 ip = PT_REGS_IP(regs), caller;

	if (!forwards && !last->address)
		return false;
	caller = return_address(regs, PT_REGS_SP(regs));
	repeats = last->address == address && last->ip != ip &&
		  (caller == last->caller || caller - last->ip < last->function_size);
	*last = (struct last_free){ forwards ? address : 0, ip, caller, site->function_size };
	return repeats;
}

static __always_inline void enter_free(struct thread *thread, const struct call_site *site,
				       const struct pt_regs *regs)
{
	__u64 arguments[MAX_ARGUMENTS];
	__u64 address;

	read_arguments(regs, arguments);
	address = argument(arguments, site->shape.released);
	if (address && !repeats_last_free(thread, site, regs, address))
		send_free(RECORD_FREE, site_origin(site), address);
}

static __always_inline void enter_call(struct thread *thread, __u32 level,
				       const struct call_site *site, const struct pt_regs *regs)
{
	struct call *call = &thread->calls[level];
	__u64 sp = PT_REGS_SP(regs);

	/* An abandoned call of another level must not take this one's return for its own. */
	for (__u32 other = 0; thread->pending && other < CALL_LEVELS; other++)
		if (thread->calls[other].sp == sp)
			is_nested(thread, other, regs);
	thread->pending |= 1U << level;
	thread->last_free.address = 0;
	call->sp = sp;
	call->ip = PT_REGS_IP(regs);
	call->return_address =
		site->shape.flags & CALL_NO_RETURN_PROBE ? return_address(regs, sp) : 0;
	call->site = *site;
	read_arguments(regs, call->arguments);
	allocation_begin(call);
}

/* A chain of calls shares 512 bytes of stack, so what does not lead to the unwinder stands apart.
 */
static __noinline void enter(const struct call_site *site, const struct pt_regs *regs)
{
	struct thread *thread = get_thread(site_origin(site));
	__u64 level = site->level;

	if (!thread || level >= CALL_LEVELS || is_nested(thread, level, regs))
		return;
	if (site->shape.action == ACTION_FREE)
		enter_free(thread, site, regs);
	else
		enter_call(thread, level, site, regs);
}

/* Ends the calls that were entered with entry_sp: more than one after a tail call. */
__noinline int finish_calls(__u64 entry_sp, __u64 result, __u64 pc, __u64 fp)
{
	struct thread *thread = find_thread();

	if (!thread)
		return 0;
	for (__u32 level = 0; level < CALL_LEVELS && thread->pending >> level; level++) {
		const struct call *call = &thread->calls[level];

		if (!(thread->pending >> level & 1) || call->sp != entry_sp)
			continue;
		thread->pending &= ~(1U << level);
		if (!is_open(site_origin(&call->site)))
			continue;
		if (level != LEVEL_MSTX)
			allocation_finish(call, result, pc, fp);
		else if (call->site.shape.mstx_call != MSTX_REGIONS_REGISTER)
			mstx_finish(result, 0);
		else
			mstx_finish(result,
				    caller_stack(site_origin(&call->site), pc, entry_sp, fp));
	}
	return 0;
}

static __always_inline void leave(const struct call_site *site, const struct pt_regs *regs)
{
	__u64 sp = PT_REGS_SP(regs), result = PT_REGS_RC(regs);

	/* Keeps the two loads from the context apart. */
	barrier_var(result);
	if (site->shape.given) {
		/* memset(block, 0, size) returns the block; anything else is a wrapper's call. */
		if ((int)PT_REGS_PARM2(regs) != 0)
			return;
		result = PT_REGS_PARM1(regs);
	}
	finish_calls(sp, result, return_address(regs, sp), PT_REGS_FP(regs));
}

static __always_inline void count_unknown_site(__u32 pid)
{
	int slot = slot_of(pid);

	/* After an exec every channel is closed, and the gap is reported as such. */
	if (slot >= 0 && is_open(ORIGIN(slot, CHANNEL_PROCESS)))
		count_loss(ORIGIN(slot, CHANNEL_PROCESS), LOSS_PROBE_LATE);
}

SEC("uprobe")
int function_entry(struct pt_regs *regs)
{
	struct site_key key = { .address = PT_REGS_IP(regs), .pid = own_pid() };
	const struct call_site *site = find_site(&key);

	if (!site) {
		count_unknown_site(key.pid);
		return 0;
	}
	charge(site->slot, site->cost_ns);
	if (site->shape.action == ACTION_RETURN) {
		leave(site, regs);
		return 0;
	}
	if (!is_open(site_origin(site)))
		return 0;
	switch (site->shape.action) {
	case ACTION_LOADER:
		loader_called(site->slot);
		return 0;
	case ACTION_PYTHON_CODE_FREE:
		python_code_freed(site->slot, PT_REGS_PARM1(regs));
		return 0;
	case ACTION_HOOK:
		hook_called(site->slot, PT_REGS_PARM1(regs));
		return 0;
	case ACTION_SAMPLER:
		sampler_called(site, regs);
		return 0;
	case ACTION_TORCH_USAGE:
	case ACTION_TORCH_FAILURE:
	case ACTION_NPU_USAGE:
		usage_reported(site, regs);
		return 0;
	}
	enter(site, regs);
	return 0;
}

/* The kernel has put the true return address in the instruction pointer by now. */
SEC("uretprobe")
int function_return(struct pt_regs *regs)
{
	finish_calls(PT_REGS_SP(regs) - RETURN_SLOT_SIZE, PT_REGS_RC(regs), PT_REGS_IP(regs),
		     PT_REGS_FP(regs));
	return 0;
}

/* The structures that MSTX's memory calls point to. */
#pragma once

#include <linux/types.h>

struct mstx_range {
	__u32 device;
	__u64 address;
	__u64 size;
};

struct mstx_heap_description {
	__u32 usage;
	__u32 type;
	__u64 range; /* struct mstx_range * */
};

/* torch_npu and MindSpore leave heap, type and handles_out uninitialised. */
struct mstx_register_batch {
	__u64 heap;
	__u32 type;
	__u64 count;
	__u64 ranges;	   /* struct mstx_range[] */
	__u64 handles_out; /* __u64[] */
};

struct mstx_reference {
	__u32 by_handle;
	__u64 value;
};

struct mstx_unregister_batch {
	__u64 count;
	__u64 references; /* struct mstx_reference[] */
};

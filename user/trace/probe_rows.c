#include "trace/probe_rows.h"

#include "bpf/sampler_abi.h"
#include "elf/thread_cache.h"

/* clang-format off */

#define ALLOCATES(...)    { ACTION_ALLOCATE, __VA_ARGS__ }
#define WITH_STATUS(...)  { ACTION_ALLOCATE, CALL_RETURNS_STATUS, __VA_ARGS__ }
#define STORES(size_arg)  WITH_STATUS(.result = 1, .size = size_arg)
#define RELEASES          WITH_STATUS(.released = 1)
#define REALLOCATES(...)  { ACTION_ALLOCATE, CALL_ZERO_SIZE_FREES, .released = 1, __VA_ARGS__ }
#define FREES             { ACTION_FREE, .released = 1 }
#define FORWARDS_FREE     { ACTION_FREE, CALL_MAY_FORWARD, .released = 1 }
#define WITH_PROPERTIES   { ACTION_ALLOCATE, CALL_RETURNS_STATUS | CALL_DETAIL_INDIRECT, \
			    .result = 1, .size = 2, .detail = 3 }
#define PITCHED           { ACTION_ALLOCATE, CALL_RETURNS_STATUS | CALL_SIZE_INDIRECT, \
			    .result = 1, .size = 2, .count = 4 }
/* These are sent as allocations, which need a size even where it is not used. */
#define MAPS              WITH_STATUS(.given = 1, .size = 2, .detail = 4), .physical = PHYSICAL_MAP
#define UNMAPS_SPAN       WITH_STATUS(.given = 1, .size = 2), .physical = PHYSICAL_UNMAP
#define UNMAPS_ONE        WITH_STATUS(.given = 1, .size = 1), .physical = PHYSICAL_UNMAP_ONE
#define RETAINS(address)  WITH_STATUS(.given = address, .size = address), .physical = PHYSICAL_RETAIN
#define MSTX(call)        { ACTION_MSTX, .mstx_call = call }
#define MSTX_DOMAIN(call) { ACTION_MSTX, CALL_NAMES_DOMAIN, .mstx_call = call }

#define ROW(row_channel, name, ...) { .symbol = name, .channel = row_channel, .shape = __VA_ARGS__ }
#define HEAP(...)    ROW(CHANNEL_HEAP, __VA_ARGS__)
#define MARKS(...)   ROW(CHANNEL_MARKS, __VA_ARGS__)
#define REGIONS(...) ROW(CHANNEL_REGIONS, __VA_ARGS__)
#define HAL(...)     ROW(CHANNEL_HAL, __VA_ARGS__)
#define ACL(...)     ROW(CHANNEL_ACL, __VA_ARGS__)
#define CUDA(...)    ROW(CHANNEL_CUDA, __VA_ARGS__)
#define TORCH(...)   ROW(CHANNEL_TORCH, __VA_ARGS__)

/* The scalar and the array form. Even nothrow `new` calls a handler that may throw. */
#define NEW(arguments) \
	HEAP("_Znwm" arguments, ALLOCATES(.size = 1), .traits = ROW_MAY_THROW), \
	HEAP("_Znam" arguments, ALLOCATES(.size = 1), .traits = ROW_MAY_THROW)
#define DELETE(arguments) \
	HEAP("_ZdlPv" arguments, FORWARDS_FREE), \
	HEAP("_ZdaPv" arguments, FORWARDS_FREE)

/* Where names share an address, the earlier row stands for them all. */
const struct probe_row builtin_probe_rows[] = {
	ROW(CHANNEL_PROCESS, "_dl_debug_state", { .action = ACTION_LOADER }),
	ROW(CHANNEL_HOOK, "tideline_hook_call", { .action = ACTION_HOOK }),
	HEAP(SAMPLER_CALL_SYMBOL, { .action = ACTION_SAMPLER }),

	/* Ahead of malloc, which tcmalloc and mimalloc may fold them into. */
	NEW(""),
	NEW("RKSt9nothrow_t"),
	NEW("St11align_val_t"),
	NEW("St11align_val_tRKSt9nothrow_t"),

	HEAP("malloc",             ALLOCATES(.size = 1), .traits = ROW_IS_MALLOC),
	HEAP("calloc",             ALLOCATES(.size = 2, .count = 1)),
	HEAP("realloc",            REALLOCATES(.size = 2)),
	HEAP("reallocarray",       REALLOCATES(.size = 3, .count = 2)),
	HEAP("posix_memalign",     STORES(3)),
	HEAP("aligned_alloc",      ALLOCATES(.size = 2)),
	HEAP("memalign",           ALLOCATES(.size = 2)),
	HEAP("valloc",             ALLOCATES(.size = 1)),
	HEAP("pvalloc",            ALLOCATES(.size = 1)),
	HEAP("free",               FREES),
	HEAP("free_sized",         FORWARDS_FREE),
	HEAP("free_aligned_sized", FORWARDS_FREE),

	DELETE(""),
	DELETE("m"),
	DELETE("RKSt9nothrow_t"),
	DELETE("St11align_val_t"),
	DELETE("mSt11align_val_t"),
	DELETE("St11align_val_tRKSt9nothrow_t"),

	/* glibc's, at a thread's exit. It yields nothing, and hides the frees that it repeats. */
	HEAP(THREAD_CACHE_RELEASE, ALLOCATES(.size = 0)),

	/* jemalloc */
	HEAP("mallocx",  ALLOCATES(.size = 1)),
	HEAP("rallocx",  ALLOCATES(.released = 1, .size = 2)),
	HEAP("dallocx",  FORWARDS_FREE),
	HEAP("sdallocx", FORWARDS_FREE),

	/* mimalloc's and tcmalloc's own, beside the standard ones under their prefixes */
	HEAP("mi_zalloc",            ALLOCATES(.size = 1)),
	HEAP("mi_malloc_aligned",    ALLOCATES(.size = 1)),
	HEAP("mi_zalloc_aligned",    ALLOCATES(.size = 1)),
	HEAP("mi_realloc_aligned",   ALLOCATES(.released = 1, .size = 2)),
	HEAP("mi_free_size",         FORWARDS_FREE),
	HEAP("mi_free_aligned",      FORWARDS_FREE),
	HEAP("mi_free_size_aligned", FORWARDS_FREE),

	MARKS("mstxDomainCreateA",          MSTX(MSTX_DOMAIN_CREATE)),
	MARKS("mstxMarkA",                  MSTX(MSTX_MARK)),
	MARKS("mstxRangeStartA",            MSTX(MSTX_RANGE_START)),
	MARKS("mstxRangeEnd",               MSTX(MSTX_RANGE_END)),
	MARKS("mstxDomainMarkA",            MSTX_DOMAIN(MSTX_MARK)),
	MARKS("mstxDomainRangeStartA",      MSTX_DOMAIN(MSTX_RANGE_START)),
	MARKS("mstxDomainRangeEnd",         MSTX_DOMAIN(MSTX_RANGE_END)),
	REGIONS("mstxMemHeapRegister",      MSTX_DOMAIN(MSTX_HEAP_REGISTER)),
	REGIONS("mstxMemHeapUnregister",    MSTX_DOMAIN(MSTX_HEAP_UNREGISTER)),
	REGIONS("mstxMemRegionsRegister",   MSTX_DOMAIN(MSTX_REGIONS_REGISTER)),
	REGIONS("mstxMemRegionsUnregister", MSTX_DOMAIN(MSTX_REGIONS_UNREGISTER)),

	/* msMemScope calls the Inner twins in place of the driver's outer functions. */
	HAL("halMemAlloc",        WITH_STATUS(.result = 1, .size = 2, .detail = 3), DEVICE_IN_HAL_FLAGS),
	HAL("halMemAllocInner",   WITH_STATUS(.result = 1, .size = 2, .detail = 3), DEVICE_IN_HAL_FLAGS),
	HAL("halMemCreate",       WITH_PROPERTIES, DEVICE_IN_HAL_PROPERTIES),
	HAL("halMemCreateInner",  WITH_PROPERTIES, DEVICE_IN_HAL_PROPERTIES),
	HAL("halMemFree",         RELEASES),
	HAL("halMemFreeInner",    RELEASES),
	HAL("halMemRelease",      RELEASES),
	HAL("halMemReleaseInner", RELEASES),
	HAL("halMemMap",          MAPS),
	HAL("halMemUnmap",        UNMAPS_ONE),
	HAL("halMemRetainAllocationHandle", RETAINS(2)),

	ACL("aclrtMalloc",              STORES(2), DEVICE_NOT_NAMED),
	ACL("aclrtMallocAlign32",       STORES(2), DEVICE_NOT_NAMED),
	ACL("aclrtMallocCached",        STORES(2), DEVICE_NOT_NAMED),
	ACL("aclrtMallocWithCfg",       STORES(2), DEVICE_NOT_NAMED),
	ACL("aclrtMallocPhysical",      WITH_PROPERTIES, DEVICE_IN_LOCATION),
	ACL("aclrtMallocHost",          STORES(2)),
	ACL("aclrtMallocHostWithCfg",   STORES(2)),
	ACL("aclrtHostRegisterV2",      WITH_STATUS(.given = 1, .size = 2, .detail = 3), DEVICE_HOST_IF_PINNED),
	ACL("aclrtFree",                RELEASES),
	ACL("aclrtFreeWithDevSync",     RELEASES),
	ACL("aclrtFreePhysical",        RELEASES),
	ACL("aclrtFreeHost",            RELEASES),
	ACL("aclrtFreeHostWithDevSync", RELEASES),
	ACL("aclrtHostUnregister",      RELEASES),
	ACL("aclrtMapMem",              MAPS),
	ACL("aclrtMemMapNoAccess",      MAPS),
	ACL("aclrtUnmapMem",            UNMAPS_ONE),
	ACL("aclrtMemRetainAllocationHandle", RETAINS(1)),

	/* One level: a runtime call hides the driver call that it makes. */
	CUDA("cuMemAlloc_v2",                STORES(2), DEVICE_NOT_NAMED),
	CUDA("cuMemAllocManaged",            STORES(2), DEVICE_NOT_NAMED),
	CUDA("cuMemAllocAsync",              STORES(2), DEVICE_NOT_NAMED),
	CUDA("cuMemAllocAsync_ptsz",         STORES(2), DEVICE_NOT_NAMED),
	CUDA("cuMemAllocFromPoolAsync",      STORES(2), DEVICE_NOT_NAMED),
	CUDA("cuMemAllocFromPoolAsync_ptsz", STORES(2), DEVICE_NOT_NAMED),
	CUDA("cuMemAllocPitch_v2",           PITCHED, DEVICE_NOT_NAMED),
	CUDA("cuMemCreate",                  WITH_PROPERTIES, DEVICE_IN_LOCATION),
	CUDA("cuMemAllocHost_v2",            STORES(2)),
	CUDA("cuMemHostAlloc",               STORES(2)),
	CUDA("cuMemHostRegister_v2",         WITH_STATUS(.given = 1, .size = 2)),
	CUDA("cuMemFree_v2",                 RELEASES),
	CUDA("cuMemFreeAsync",               RELEASES),
	CUDA("cuMemFreeAsync_ptsz",          RELEASES),
	CUDA("cuMemRelease",                 RELEASES),
	CUDA("cuMemFreeHost",                RELEASES),
	CUDA("cuMemHostUnregister",          RELEASES),
	CUDA("cuMemMap",                     MAPS),
	CUDA("cuMemUnmap",                   UNMAPS_SPAN),
	CUDA("cuMemRetainAllocationHandle",  RETAINS(2)),
	CUDA("cudaMalloc",                   STORES(2), DEVICE_NOT_NAMED),
	CUDA("cudaMallocManaged",            STORES(2), DEVICE_NOT_NAMED),
	CUDA("cudaMallocAsync",              STORES(2), DEVICE_NOT_NAMED),
	CUDA("cudaMallocAsync_ptsz",         STORES(2), DEVICE_NOT_NAMED),
	CUDA("cudaMallocFromPoolAsync",      STORES(2), DEVICE_NOT_NAMED),
	CUDA("cudaMallocFromPoolAsync_ptsz", STORES(2), DEVICE_NOT_NAMED),
	CUDA("cudaMallocPitch",              PITCHED, DEVICE_NOT_NAMED),
	CUDA("cudaMallocHost",               STORES(2)),
	CUDA("cudaHostAlloc",                STORES(2)),
	CUDA("cudaHostRegister",             WITH_STATUS(.given = 1, .size = 2)),
	CUDA("cudaFree",                     RELEASES),
	CUDA("cudaFreeAsync",                RELEASES),
	CUDA("cudaFreeAsync_ptsz",           RELEASES),
	CUDA("cudaFreeHost",                 RELEASES),
	CUDA("cudaHostUnregister",           RELEASES),

	TORCH("_ZN3c109alloc_cpuEm", ALLOCATES(.size = 1), .traits = ROW_MAY_THROW),
	TORCH("_ZN3c108free_cpuEPv", FREES),
	TORCH("_ZN3c1027reportMemoryUsageToProfilerE", { .action = ACTION_TORCH_USAGE },
	      .traits = ROW_ANY_ARGUMENTS),
	TORCH("_ZN3c1027reportOutOfMemoryToProfilerE", { .action = ACTION_TORCH_FAILURE },
	      .traits = ROW_ANY_ARGUMENTS),
	TORCH("_ZN9torch_npu8profiler29reportMemoryDataToNpuProfilerERKNS0_11MemoryUsageE",
	      { .action = ACTION_NPU_USAGE }),
	{ 0 },
};

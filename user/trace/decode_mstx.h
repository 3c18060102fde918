/* Records of MSTX and NVTX calls, as events. It works out which domain each one means. */
#pragma once

#include "trace/process.h"

struct mstx_decoder;

struct mstx_decoder *mstx_decoder_new(void);
void mstx_decoder_free(struct mstx_decoder *decoder);
/* After an exec or an exit. */
void mstx_decoder_forget(struct mstx_decoder *decoder, const struct process *process);

void decode_mstx(struct mstx_decoder *decoder, struct process *process,
		 const struct mstx_record *record);
/* Once the hook's probe is live: the heaps and regions that were registered before. */
void decode_hook_state(struct mstx_decoder *decoder, struct process *process);
void decode_region(struct mstx_decoder *decoder, struct process *process,
		   const struct region_record *record, uint32_t stack);

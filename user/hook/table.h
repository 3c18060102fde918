/* Keeps each pool's heaps and live regions, for a tracer that attaches later. */
#pragma once

#include "bpf/hook_call.h"
#include "hook/names.h"

/* Must succeed before table_enter(). May be repeated. */
bool table_open(void);
/*
 * Applies a pool call and gives it its sequence, and its items their handles. Returns false if
 * it says nothing new.
 */
bool table_enter(struct hook_call *call, const struct hook_name *domain, struct hook_item *items);
void table_note_yielded(void);

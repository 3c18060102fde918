/* The marks by which a PyTorch program tells of its operators and tensor accesses. */
#pragma once

#include <stdint.h>

enum aten_kind {
	ATEN_NONE, /* an ordinary mark */
	ATEN_BEGIN,
	ATEN_END,
	ATEN_ACCESS,
};

struct aten_mark {
	uint64_t address; /* of an access; 0 if it names none */
	uint64_t size;
	char name[128]; /* of an operator that begins, without "torch._ops." */
};

enum aten_kind aten_mark_parse(const char *text, struct aten_mark *mark);
/* The address of an access, or 0 for any other mark. */
uint64_t aten_mark_address(const char *text);

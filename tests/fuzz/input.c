/* The fuzzer's bytes as numbers, texts and parts. */
#include <zlib.h>

#include "tests/fuzz/fuzz.h"

#define SEPARATOR "\xfd==\xfd"

enum number_form {
	FORM_SHIFTED = 0xe0, /* and the next 15: a byte follows, to shift left by 4 bits for each */
	FORM_NEGATIVE = 0xf0, /* and the next 7: -1 and down */
	FORM_BYTES = 0xf8,    /* and the next 7: from 1 to 8 bytes follow */
};

static struct input take_bytes(struct input *input, size_t count)
{
	struct input taken = { input->data, MIN(count, input->size) };

	input->data += taken.size;
	input->size -= taken.size;
	return taken;
}

uint8_t take_byte(struct input *input)
{
	return input->size ? *take_bytes(input, 1).data : 0;
}

uint64_t take_number(struct input *input)
{
	int form = take_byte(input);
	uint64_t number = 0;

	if (form < FORM_SHIFTED)
		return form;
	if (form < FORM_NEGATIVE)
		return (uint64_t)take_byte(input) << 4 * (form - FORM_SHIFTED);
	if (form < FORM_BYTES)
		return FORM_NEGATIVE - 1 - form;
	for (int i = 0; i <= form - FORM_BYTES; i++)
		number |= (uint64_t)take_byte(input) << 8 * i;
	return number;
}

void put_number(FILE *seed, uint64_t number)
{
	int length = (71 - __builtin_clzll(number | 1)) / 8;

	if (number >= FORM_SHIFTED)
		fputc(FORM_BYTES + length - 1, seed);
	fwrite(&number, length, 1, seed);
}

char *take_text(struct input *input)
{
	struct input text = take_bytes(input, strnlen((const char *)input->data, input->size));

	take_byte(input);
	return memcpy(xcalloc(1, text.size + 1), text.data, text.size);
}

void put_text(FILE *seed, const char *text)
{
	fwrite(text, strlen(text) + 1, 1, seed);
}

struct input take_part(struct input *input)
{
	const uint8_t *end = memmem(input->data, input->size, SEPARATOR, strlen(SEPARATOR));
	struct input part = take_bytes(input, end ? (size_t)(end - input->data) : input->size);

	take_bytes(input, strlen(SEPARATOR));
	return part;
}

void put_part(FILE *seed, const void *data, size_t size)
{
	if (size)
		fwrite(data, size, 1, seed);
	fputs(SEPARATOR, seed);
}

uint32_t input_hash(struct input input)
{
	return crc32(0, input.data, input.size);
}

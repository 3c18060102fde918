/* The parsers that are too small for a target each. The first byte picks one. */

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "elf/symbol_name.h"
#include "requests/cell.h"
#include "tests/fuzz/image.h"
#include "trace/custom_rows.h"
#include "trace/python_lines.h"

static void try_units(const char *text)
{
	uint64_t value, again;

	/* What is shown can be typed, and is right to its three digits. */
	if (!units_parse_bytes(text, &value) && value < INT64_MAX / 2)
		require(!units_parse_bytes(units_bytes(value).text, &again) &&
			MAX(value, again) - MIN(value, again) <= value / 190);
	if (!units_parse_duration(text, &value) && value < INT64_MAX / 2)
		require(!units_parse_duration(units_duration(value).text, &again) &&
			MAX(value, again) - MIN(value, again) <= value / 190);
	if (!units_parse_count(text, &value))
		require(!text[strspn(text, "0123456789")]);
}

static void try_escapes(const char *text)
{
	char *printable = text_printable(text), *valid = text_valid_utf8(text);
	char *quoted = json_quote(text);
	cJSON *parsed = require_json(quoted, strlen(quoted));

	require_printable(printable, strlen(printable));
	require(!strchr(printable, '\n') && !strcmp(cJSON_GetStringValue(parsed), valid));
	cJSON_Delete(parsed);
	free(quoted);
	free(valid);
	free(printable);
}

static void try_cell(const char *text)
{
	struct decimal number;
	int64_t unix_us;
	bool local;

	if (cell_parse_decimal(text, 3, &number) && number.mark != ',') {
		long double error = strtold(text, NULL) * 1000 - number.value;

		require(error > -0.501 && error < 0.501);
	}
	cell_parse_date(text, &unix_us, &local);
}

static void try_symbol(const char *text)
{
	free(symbol_name_readable(text));
}

static void try_custom_row(const char *text)
{
	struct probe_table *table = probe_table_new();

	free(custom_rows_add(table, text, true));
	free(custom_rows_add(table, text, false));
	probe_table_free(table);
}

static void try_python_lines(struct input input)
{
	struct python_lines lines = { .minor = 9 + take_byte(&input) % 3 };
	int32_t instruction = take_number(&input);

	lines.first_line = take_number(&input);
	lines.bytes = input.data;
	lines.size = input.size;
	require(python_lines_find(&lines, instruction) <= INT32_MAX);
}

static void visit_function(void *file, const struct elf_function *function)
{
	uint64_t found;

	require(!strchr(function->name, '@'));
	elf_file_offset_of(file, function->address, &found);
	elf_file_find_fde(file, function->address, &found);
}

static void try_elf_headers(struct input input)
{
	struct elf_file *file = image_open(input.data, input.size);
	uint64_t address;

	if (!file)
		return;
	require(strlen(elf_file_build_id(file)) % 2 == 0);
	elf_file_is_go(file);
	elf_file_find_object(file, "f", &address);
	elf_file_each_function(file, visit_function, file);
	elf_file_close(file);
}

static const struct parser {
	void (*of_text)(const char *text);
	void (*of_bytes)(struct input input);
	const char *seeds[3];
} parsers[] = {
	{ .of_bytes = try_elf_headers },
	{ .of_bytes = try_python_lines, .seeds = { "\2\6\1\x80\1\xd9\4\5\xe8\x43\1\xf8" } },
	{ try_units, .seeds = { "1.5 MiB", "250µs", "4096" } },
	{ try_escapes, .seeds = { "a\"\\\t\x1b[0m é \xe2\x80\xae \xf0\x9f\x8c\x8a \xff" } },
	{ try_cell, .seeds = { "-1.25E+03", "2026-05-29T04:28:20.416489+08:00" } },
	{ try_symbol,
	  .seeds = { "_ZNSt6vectorIiSaIiEE9push_backERKi.cold", "_RNvCs1a_3app4main" } },
	{ try_custom_row,
	  .seeds = { "pool_get:size=2,count=1,pool=p", "pool_put:address=2,nothrow" } },
};

static void run(struct input input)
{
	const struct parser *parser = &parsers[take_byte(&input) % ARRAY_SIZE(parsers)];
	char *text;

	if (parser->of_bytes) {
		parser->of_bytes(input);
		return;
	}
	text = take_text(&input);
	parser->of_text(text);
	free(text);
}

static void write_elf_seed(void)
{
	struct file {
		Elf64_Ehdr header;
		Elf64_Phdr segments[2];
		Elf64_Shdr sections[2];
		Elf64_Sym symbol;
		Elf64_Nhdr note;
		char note_text[8], names[16];
	} file = {
		{ ELFMAG "\2\1", .e_phoff = offsetof(struct file, segments),
		  .e_shoff = offsetof(struct file, sections), .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 2, .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 2 },
		{ { PT_LOAD, .p_filesz = sizeof(file) },
		  { PT_NOTE, .p_offset = offsetof(struct file, note), .p_filesz = 20 } },
		{ { 2, .sh_offset = offsetof(struct file, names), .sh_size = sizeof(file.names) },
		  { 0, SHT_SYMTAB, .sh_offset = offsetof(struct file, symbol),
		    .sh_size = sizeof(file.symbol) } },
		{ .st_info = STT_FUNC, .st_shndx = 1 },
		{ 4, 4, NT_GNU_BUILD_ID },
		"GNU\0abcd",
		"f@.eh_frame",
	};
	FILE *seed = seed_create();

	fputc(0, seed);
	fwrite(&file, sizeof(file), 1, seed);
	fclose(seed);
}

static void write_seeds(void)
{
	write_elf_seed();
	for (size_t i = 0; i < ARRAY_SIZE(parsers); i++) {
		for (size_t n = 0; n < ARRAY_SIZE(parsers->seeds) && parsers[i].seeds[n]; n++) {
			FILE *seed = seed_create();

			fprintf(seed, "%c%s", (int)i, parsers[i].seeds[n]);
			fclose(seed);
		}
	}
}

const struct target small_target = { "small", run, write_seeds };

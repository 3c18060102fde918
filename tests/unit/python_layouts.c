/* The table of CPython's layouts and the line decoders, against real interpreters. */
#include "tests/support/pythons.h"
#include "tests/unit/elf_fixture.h"

#include "trace/python_binary.h"
#include "trace/python_lines.h"

/* Each row is a field of ours, the versions that have it, and what it is in CPython's headers. */
#define FIELD(name, first, last, type, member)                     \
	{                                                          \
		offsetof(struct python_layout, name), first, last, \
			"offsetof(" #type ", " #member ")"         \
	}
#define SIZE(name, type)                                                         \
	{                                                                        \
		offsetof(struct python_layout, name), 9, 13, "sizeof(" #type ")" \
	}

static const struct field {
	size_t offset;
	int first, last;
	const char *truth;
} fields[] = {
	FIELD(runtime_interpreters, 9, 13, _PyRuntimeState, interpreters.head),
	FIELD(interpreter_next, 9, 13, PyInterpreterState, next),
	FIELD(interpreter_threads, 9, 10, PyInterpreterState, tstate_head),
	FIELD(interpreter_threads, 11, 13, PyInterpreterState, threads.head),
	FIELD(thread_next, 9, 13, PyThreadState, next),
	FIELD(thread_id, 9, 13, PyThreadState, thread_id),
	FIELD(thread_frame, 9, 10, PyThreadState, frame),
	FIELD(thread_frame, 11, 12, PyThreadState, cframe),
	FIELD(thread_frame, 13, 13, PyThreadState, current_frame),
	FIELD(cframe_frame, 11, 12, _PyCFrame, current_frame),
	FIELD(frame_previous, 9, 10, PyFrameObject, f_back),
	FIELD(frame_previous, 11, 13, _PyInterpreterFrame, previous),
	FIELD(frame_code, 9, 10, PyFrameObject, f_code),
	FIELD(frame_code, 11, 12, _PyInterpreterFrame, f_code),
	FIELD(frame_code, 13, 13, _PyInterpreterFrame, f_executable),
	FIELD(frame_instruction, 9, 10, PyFrameObject, f_lasti),
	FIELD(frame_instruction, 11, 12, _PyInterpreterFrame, prev_instr),
	FIELD(frame_instruction, 13, 13, _PyInterpreterFrame, instr_ptr),
	FIELD(frame_is_entry, 11, 11, _PyInterpreterFrame, is_entry),
	FIELD(frame_owner, 11, 13, _PyInterpreterFrame, owner),
	FIELD(code_name, 9, 13, PyCodeObject, co_name),
	FIELD(code_file, 9, 13, PyCodeObject, co_filename),
	FIELD(code_lines, 9, 9, PyCodeObject, co_lnotab),
	FIELD(code_lines, 10, 13, PyCodeObject, co_linetable),
	FIELD(code_first_line, 9, 13, PyCodeObject, co_firstlineno),
	FIELD(code_first_traceable, 11, 13, PyCodeObject, _co_firsttraceable),
	FIELD(code_instructions, 11, 13, PyCodeObject, co_code_adaptive),
	SIZE(ascii_text, PyASCIIObject),
	SIZE(compact_text, PyCompactUnicodeObject),
};

static const char preamble[] = "#define Py_BUILD_CORE\n"
			       "#include <stddef.h>\n"
			       "#include <Python.h>\n"
			       "#include <frameobject.h>\n"
			       "#include <internal/pycore_interp.h>\n"
			       "#include <internal/pycore_runtime.h>\n"
			       "#if PY_MINOR_VERSION >= 11\n"
			       "#include <internal/pycore_frame.h>\n"
			       "#endif\n";

static const char *claim(const char *source, const char *truth, int ours)
{
	return scope_printf("%s_Static_assert(%s == %d, \"\");\n", source, truth, ours);
}

static const char *claim_constants(const char *source, int minor)
{
	source = claim(source, "offsetof(PyObject, ob_type)", PYTHON_OBJECT_TYPE);
	source = claim(source, "offsetof(PyVarObject, ob_size)", PYTHON_OBJECT_SIZE);
	source = claim(source, "offsetof(PyASCIIObject, length)", PYTHON_OBJECT_SIZE);
	source = claim(source, "offsetof(PyBytesObject, ob_sval)", PYTHON_BYTES_DATA);
	source = claim(source, "offsetof(PyASCIIObject, state)", PYTHON_STRING_STATE);
	source = claim(source, "offsetof(PyTypeObject, tp_basicsize)", PYTHON_TYPE_BASIC_SIZE);
	source = claim(source, "offsetof(PyTypeObject, tp_dealloc)", PYTHON_TYPE_DESTRUCTOR);
	if (minor >= 11)
		source = claim(source, "FRAME_OWNED_BY_GENERATOR", PYTHON_OWNED_BY_GENERATOR);
	if (minor >= 12)
		source = claim(source, "FRAME_OWNED_BY_CSTACK", PYTHON_OWNED_BY_C_STACK);
	return source;
}

static const char *claim_layout(const char *source, const struct python_layout *layout)
{
	for (size_t offset = sizeof(layout->minor); offset < sizeof(*layout);
	     offset += sizeof(__u16)) {
		__u16 ours = *(const __u16 *)((const char *)layout + offset);
		const char *truth = scope_printf("%d", PYTHON_NO_FIELD);

		for (const struct field *f = fields; f < fields + ARRAY_SIZE(fields); f++)
			if (f->offset == offset && f->first <= layout->minor &&
			    layout->minor <= f->last)
				truth = f->truth;
		source = claim(source, truth, ours);
	}
	return source;
}

TEST(layouts_are_those_of_the_headers)
{
	const struct python *pythons = pythons_find(true);

	array_for_each(python, pythons) {
		const char *path = temp_path("layout.c");

		print_message("%s\n", python->headers);
		file_fill(path,
			  claim_constants(claim_layout(preamble,
						       &python_version_find(python->minor)->layout),
					  python->minor));
		output_of(ARGS("gcc", "-fsyntax-only", "-I", python->headers, path));
	}
}

/* For each code object of some large modules: first line, table, and each instruction's line. */
static const char line_tables[] =
	"import argparse, asyncio.base_events as a, ctypes, typing\n"
	"find = ctypes.pythonapi.PyCode_Addr2Line\n"
	"find.argtypes = ctypes.py_object, ctypes.c_int\n"
	"def show(code):\n"
	" table = code.co_linetable if hasattr(code, 'co_linetable') else code.co_lnotab\n"
	" lines = [max(find(code, at), 0) for at in range(0, len(code.co_code), 2)]\n"
	" print(code.co_firstlineno, len(table), *table, len(lines), *lines, end=' ')\n"
	" for inner in code.co_consts:\n"
	"  if isinstance(inner, type(code)): show(inner)\n"
	"for module in argparse, a, typing:\n"
	" show(compile(open(module.__file__).read(), '', 'exec'))\n"
	"show(compile('x = f(' + '\\n' * 70000 + 'y)', '', 'exec'))\n";

TEST(every_instruction_has_the_line_that_python_gives_it)
{
	const struct python *pythons = pythons_find(true);

	array_for_each(python, pythons) {
		char *next = (char *)output_of(ARGS(python->path, "-c", line_tables));
		long checked = 0;

		while (next[1]) {
			struct python_lines lines = { .minor = python->minor };
			uint8_t *bytes;

			lines.first_line = strtol(next, &next, 10);
			lines.size = strtol(next, &next, 10);
			lines.bytes = bytes = xcalloc(1, lines.size);
			for (size_t i = 0; i < lines.size; i++)
				bytes[i] = strtol(next, &next, 10);
			for (long i = 0, count = strtol(next, &next, 10); i < count; i++, checked++)
				assert_int_equal(python_lines_find(&lines, 2 * i),
						 strtol(next, &next, 10));
			free(bytes);
		}
		assert_true(checked > 10000);
	}
}

TEST(a_forged_line_table_is_read_within_its_bounds)
{
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		size_t size = 1 + test_random(&seed) % 40;
		uint8_t *bytes = xcalloc(1, size);
		struct python_lines lines = { bytes, size, PYTHON_OLDEST + round % 3,
					      (int32_t)test_random(&seed) };

		for (size_t i = 0; i < size; i++)
			bytes[i] = test_random(&seed) | (round % 2 ? 0x40 : 0);
		assert_true(python_lines_find(&lines, test_random(&seed) % 400) <= INT32_MAX);
		free(bytes);
	}
}

static void note_cold_part(void *address, const struct elf_function *function)
{
	/* Too small a one cannot be told from chance, and calls nothing that returns. */
	if (strcmp(function->name, "_PyEval_EvalFrameDefault.cold") == 0 && function->size > 64)
		*(uint64_t *)address = function->address;
}

TEST(the_cold_part_of_the_loop_is_found_without_its_symbol)
{
	const struct python *pythons = pythons_find(true);

	array_for_each(python, pythons) {
		struct elf_file *file = open_elf(output_of(ARGS(
			python->path, "-c",
			"import sys; print(next((line.split()[-1] for line in open('/proc/self/maps') if 'libpython' in line), sys.executable), end='')")));
		struct python_binary *binary = python_binary_read(file);
		const struct code_extent *cold = &binary->cold_evaluator;
		uint64_t named = 0;

		scope_defer(free, binary);
		assert_ptr_equal(binary->version, python_version_find(python->minor));
		elf_file_each_function(file, note_cold_part, &named);
		if (named)
			assert_int_equal(cold->address, named);
		/* Debian's has no such symbol, but is optimised by profile. Both parts have one
		 * frame. */
		if (strcmp(python->path, DEBIAN_PYTHON) == 0 && elf_file_machine(file) == EM_X86_64)
			assert_true(cold->size > 1000);
		if (cold->size)
			assert_int_equal(unwind_table_rule(file, cold->address).cfa_offset,
					 unwind_table_rule(file, binary->evaluator.address + 200)
						 .cfa_offset);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(layouts_are_those_of_the_headers),
		SCOPED_TEST(every_instruction_has_the_line_that_python_gives_it),
		SCOPED_TEST(a_forged_line_table_is_read_within_its_bounds),
		SCOPED_TEST(the_cold_part_of_the_loop_is_found_without_its_symbol),
	};

	return run_group(tests, NULL);
}

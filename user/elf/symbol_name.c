#include "elf/symbol_name.h"

#include <setjmp.h>
#include <string.h>

/* Keeps out libiberty.h, whose xmemdup() and ARRAY_SIZE clash with ours. */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

#include "base/containers.h"

/* Back references let a short symbol stand for a name of any length. */
#define MAX_NAME_BYTES 4096

struct demangled {
	char text[MAX_NAME_BYTES];
	size_t length;
	jmp_buf full;
};

static void append(const char *text, size_t length, void *context)
{
	struct demangled *name = context;
	size_t kept = MIN(length, sizeof(name->text) - name->length);

	memcpy(name->text + name->length, text, kept);
	name->length += kept;
	if (kept < length)
		longjmp(name->full, 1);
}

/* NULL if symbol is not mangled. */
static char *demangle(const char *symbol, struct demangled *name)
{
	if (setjmp(name->full))
		return xasprintf("%.*s...", (int)name->length, name->text);
	/* Rust first: its older symbols are also valid C++. */
	name->length = 0;
	if (!rust_demangle_callback(symbol, 0, append, name)) {
		name->length = 0;
		if (!cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI, append, name))
			return NULL;
	}
	return xasprintf("%.*s", (int)name->length, name->text);
}

/* Not simply at the first dot: Go's and Rust's symbols have dots of their own. */
static void cut_suffixes(char *symbol)
{
	static const char *const suffixes[] = { ".cold",     ".constprop",  ".isra", ".llvm",
						".lto_priv", ".localalias", ".part", ".__uniq" };

	for (char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.')) {
		for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
			size_t length = strlen(suffixes[i]);

			if (strncmp(dot, suffixes[i], length) == 0 &&
			    (dot[length] == '\0' || dot[length] == '.')) {
				*dot = '\0';
				return;
			}
		}
	}
}

char *symbol_name_readable(const char *symbol)
{
	char *plain = xchecked(strndup(symbol, MAX_NAME_BYTES)), *readable;
	struct demangled name;

	cut_suffixes(plain);
	readable = demangle(plain, &name);
	if (!readable)
		return plain;
	free(plain);
	return readable;
}

int symbol_name_compare(const char *a, const char *b)
{
	int order = COMPARE(strspn(a, "_"), strspn(b, "_"));

	return order ?: COMPARE(strlen(a), strlen(b)) ?: strcmp(a, b);
}

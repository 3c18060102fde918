/* Symbols' names as their authors wrote them. */
#pragma once

/* Demangled (C++, Rust) and without the compiler's suffixes (.cold, .isra.0). To be freed. */
char *symbol_name_readable(const char *symbol);
/* Orders the names of one function, the best known first: malloc before __libc_malloc. */
int symbol_name_compare(const char *a, const char *b);

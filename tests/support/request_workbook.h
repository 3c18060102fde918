/* Writes xlsx files for the tests of `tideline requests`. */
#pragma once

#include <stddef.h>

enum workbook_strings {
	INLINE_STRINGS,
	SHARED_STRINGS
};

/* In `cells`, '|' ends a cell, '\n' a row and '\f' a sheet. Nothing is escaped. */
void workbook_write(const char *path, const char *cells, enum workbook_strings strings);
/* A workbook with one sheet, which is exactly this. */
void workbook_write_xml(const char *path, const char *xml, size_t size);

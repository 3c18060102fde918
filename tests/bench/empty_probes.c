/*
 * empty_probes PID LIBRARY: until its input ends, keeps a program that does nothing at the sites
 * where tideline probes malloc and free. What that adds is the kernel's floor.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/containers.h"
#include "trace/attach.h"
#include "trace/probe_plan.h"

int main(int argc, char **argv)
{
	struct probe_table *table = probe_table_new();
	struct uprobe_request entries = { .multi = attach_has_uprobe_multi() }, returns;
	struct probe_plan plan;
	struct elf_file *file;
	int *links = NULL;

	if (argc != 3 || elf_file_open(open(argv[2], O_RDONLY), &file))
		errx(2, "usage: empty_probes PID LIBRARY");
	entries.program_fd = attach_load_empty_program(entries.multi);
	entries.file_fd = elf_file_fd(file);
	entries.tid = atoi(argv[1]);
	returns = entries;
	returns.at_return = true;
	plan = probe_plan_make(file, table, true);
	array_for_each(probe, plan.probes) {
		const char *symbol = probe_table_row(table, probe->site.row)->symbol;

		if (strcmp(symbol, "malloc") != 0 && strcmp(symbol, "free") != 0)
			continue;
		arrput(entries.offsets, probe->offset);
		if (probe->has_return_probe)
			arrput(returns.offsets, probe->offset);
	}
	if (attach_uprobes(&entries, &links) || attach_uprobes(&returns, &links))
		errx(1, "cannot set the probes");
	printf("%td probes are set\n", arrlen(entries.offsets) + arrlen(returns.offsets));
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}

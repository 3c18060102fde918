#include "elf/debug_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/containers.h"
#include "base/in_root.h"
#include "base/units.h"

#define DEBUG_DIRECTORY	   "/usr/lib/debug"
#define MAX_CHECKSUM_BYTES (4096ULL * MIB)

/* What a file must match: the build id, or if that is "", the checksum. */
struct identity {
	const char *build_id;
	uint32_t crc;
};

static bool matches(const struct elf_file *file, const struct identity *identity)
{
	uint8_t chunk[64 * KIB];
	uint64_t offset = 0;
	uint32_t crc = 0;
	ssize_t size;

	if (identity->build_id[0])
		return strcmp(elf_file_build_id(file), identity->build_id) == 0;
	while (offset < MAX_CHECKSUM_BYTES &&
	       (size = pread(elf_file_fd(file), chunk, sizeof(chunk), offset)) > 0) {
		crc = crc32(crc, chunk, size);
		offset += size;
	}
	return crc == identity->crc;
}

/* Frees path. root_fd is AT_FDCWD for our own root. */
static struct elf_file *try_path(int root_fd, char *path, const struct identity *identity)
{
	int fd = in_root_open(root_fd, path);
	struct elf_file *file = NULL;

	if (fd >= 0 && elf_file_open(fd, &file) == 0 && !matches(file, identity)) {
		log_debug("%s is the debug file of another build", path);
		elf_file_close(file);
		file = NULL;
	}
	if (fd >= 0)
		close(fd);
	free(path);
	return file;
}

static struct elf_file *try_build_id(int root_fd, const char *build_id)
{
	if (!build_id[0])
		return NULL;
	return try_path(
		root_fd,
		xasprintf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", build_id, build_id + 2),
		&(struct identity){ .build_id = build_id });
}

/* name is absolute, or counts from the module's directory. */
static struct elf_file *try_link(const struct debug_search *search, const char *name,
				 const struct identity *identity)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "" }, { "", "/.debug" }, { DEBUG_DIRECTORY "/", "" } };
	const char *slash = strrchr(search->path, '/');
	int directory_length = slash ? slash - search->path : 0;
	struct elf_file *file = NULL;

	if (name[0] == '/')
		return try_path(search->root_fd, xstrdup(name), identity);
	for (size_t i = 0; i < ARRAY_SIZE(places) && !file; i++) {
		char *path = xasprintf("%s%.*s%s/%s", places[i].before, directory_length,
				       search->path, places[i].after, name);

		file = try_path(search->root_fd, path, identity);
		/* A link may bear the module's own name, and so find the module. */
		if (file && !elf_file_section(file, ".debug_info") &&
		    !elf_file_section(file, ".debug_str") && !elf_file_section(file, ".symtab")) {
			elf_file_close(file);
			file = NULL;
		}
	}
	return file;
}

/* The section holds a name, padding to four bytes, and a checksum. */
static struct elf_file *try_debuglink(const struct elf_file *module,
				      const struct debug_search *search)
{
	const Elf64_Shdr *section = elf_file_section(module, ".gnu_debuglink");
	struct identity identity = { .build_id = elf_file_build_id(module) };
	char *link = elf_file_load(module, section);
	struct elf_file *file = NULL;
	size_t crc_at;

	if (!link)
		return NULL;
	crc_at = roundup(strlen(link) + 1, sizeof(identity.crc));
	if (crc_at + sizeof(identity.crc) <= section->sh_size) {
		memcpy(&identity.crc, link + crc_at, sizeof(identity.crc));
		file = try_link(search, link, &identity);
	}
	free(link);
	return file;
}

struct elf_file *debug_file_find(const struct elf_file *module, const struct debug_search *search)
{
	struct elf_file *file = try_build_id(search->root_fd, elf_file_build_id(module));

	if (!file)
		file = try_debuglink(module, search);
	return file ?: try_build_id(AT_FDCWD, elf_file_build_id(module));
}

/* The section holds a name and a build id. */
struct elf_file *debug_file_find_shared(const struct elf_file *debug,
					const struct debug_search *search)
{
	const Elf64_Shdr *section = elf_file_section(debug, ".gnu_debugaltlink");
	char *link = elf_file_load(debug, section), build_id[129] = "";
	struct identity identity = { .build_id = build_id };
	struct elf_file *file = NULL;

	if (!link)
		return NULL;
	for (size_t at = strlen(link) + 1, used = 0;
	     at < section->sh_size && used + 2 < sizeof(build_id); at++)
		used += sprintf(build_id + used, "%02x", (uint8_t)link[at]);
	if (build_id[0]) {
		file = try_build_id(search->root_fd, build_id) ?: try_link(search, link, &identity);
		if (!file)
			file = try_build_id(AT_FDCWD, build_id);
		/* Debian gives these files no link by build id. */
		if (!file && strstr(link, DEBUG_DIRECTORY "/") == link && !strstr(link, "/../"))
			file = try_path(AT_FDCWD, xstrdup(link), &identity);
	}
	free(link);
	return file;
}

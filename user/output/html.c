#include "output/html.h"

#include <string.h>
#include <sys/stat.h>

#include "base/containers.h"
#include "base/text.h"
#include "base/units.h"
#include "output/html_parts.h"
#include "output/report_sections.h"
#include "output/wording.h"

#define BULLET		   "  * "
#define MAX_NOTICES	   20
#define FINDINGS_OF_A_KIND 3

void html_add_text(cJSON *object, const char *key, const char *text)
{
	char *printable = text ? text_printable(text) : NULL;

	json_add_text(object, key, printable);
	free(printable);
}

void html_append_u64(cJSON *array, uint64_t value)
{
	cJSON_AddItemToArray(array, json_u64(value));
}

/* Takes the text report's own sentences, and undoes their wrapping. */
static void add_findings(const struct html_page *page, const struct summary *summary)
{
	cJSON *findings = cJSON_AddArrayToObject(page->json, "findings");
	struct text_report report = {
		.model = page->model,
		.summary = summary,
		.top = REPORT_DEFAULT_TOP,
		.few = FINDINGS_OF_A_KIND,
	};
	char *text, *next;
	size_t size;

	report.out = xchecked(open_memstream(&text, &size));
	report_findings_print(&report);
	fclose(report.out);
	for (char *bullet = strstr(text, "\n" BULLET); bullet; bullet = next) {
		char *sentence = bullet + strlen("\n" BULLET), *end = sentence;

		next = strstr(sentence, "\n" BULLET);
		for (const char *in = sentence; in < (next ?: text + size); in++) {
			if (*in == '\n')
				in += strspn(in + 1, " ");
			*end++ = *in;
		}
		end -= end[-1] == '\n';
		sentence = xasprintf("%.*s", (int)(end - sentence), sentence);
		cJSON_AddItemToArray(findings, cJSON_CreateString(sentence));
		free(sentence);
	}
	free(text);
}

static void add_notices(const struct html_page *page)
{
	cJSON *notices = cJSON_AddArrayToObject(page->json, "notices");

	for (size_t i = 0; i < MIN(arrlenu(page->model->notices), MAX_NOTICES); i++) {
		const struct notice *notice = &page->model->notices[i];
		cJSON *json = json_append_object(notices);

		json_add_u64(json, "pid", notice->pid);
		cJSON_AddBoolToObject(json, "io", notice->topic == NOTICE_IO);
		html_add_text(json, "text", notice->text);
	}
}

static void add_text_report(const struct html_page *page)
{
	size_t size;
	char *text;
	FILE *out = xchecked(open_memstream(&text, &size));

	report_text_print(page->model, &(struct report_options){ 0 }, out);
	fclose(out);
	json_add_text(page->json, "text", text);
	free(text);
}

static struct html_page page_begin(const struct summary *summary)
{
	const struct model *model = summary->model;
	struct html_page page = { .model = model, .json = xchecked(cJSON_CreateObject()) };

	html_add_text(page.json, "host", model->host);
	json_add_u64(page.json, "start_unix_ms",
		     (model->start_unix_ns + model->carried_ns) / NS_PER_MS);
	json_add_u64(page.json, "start_ns", model->carried_ns);
	json_add_u64(page.json, "end_ns", model->last_event_ns);
	json_add_u64(page.json, "events", model->events);
	add_findings(&page, summary);
	add_notices(&page);
	add_text_report(&page);
	html_add_pools(&page, summary);
	html_add_flames(&page);
	html_add_io(&page);
	return page;
}

static void page_free(struct html_page *page)
{
	array_for_each(pool, page->pools)
		arrfree(pool->listed_stacks);
	arrfree(page->pools);
	arrfree(page->io_rows);
	cJSON_Delete(page->json);
}

static void page_print(const struct html_page *page, FILE *out)
{
	char *data;

	array_for_each(pool, page->pools)
		html_add_map(pool, pool->summary->pool, pool->summary->end_ns, "end");
	data = xchecked(cJSON_PrintUnformatted(page->json));
	fputs(html_template, out);
	fputs("<script id=\"data\" type=\"application/json\">", out);
	/* Without a '<', no text can end the element or open a comment in it. */
	for (const char *rest = data; *rest;) {
		rest += fwrite(rest, 1, strcspn(rest, "<"), out);
		if (*rest && *rest++ == '<')
			fputs("\\u003c", out);
	}
	fputs("</script>\n</body>\n</html>\n", out);
	free(data);
}

void html_print_model(const struct model *model, FILE *out)
{
	struct summary *summary = summary_new(model);
	struct html_page page = page_begin(summary);

	page_print(&page, out);
	page_free(&page);
	summary_free(summary);
}

static bool can_read_again(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

int html_print_capture(const char *capture_path, FILE *out)
{
	struct chronicle *chronicle;
	struct summary *summary;
	struct html_page page;
	int err = chronicle_load(capture_path, &chronicle);

	if (err)
		return err;
	summary = summary_new(chronicle->model);
	page = page_begin(summary);
	html_add_timelines(&page, chronicle);
	if (can_read_again(capture_path))
		err = html_add_history(&page, capture_path);
	else
		log_warning(
			"'%s' can be read only once, so the page has no heat maps, and address maps of the end alone",
			capture_path);
	if (!err)
		page_print(&page, out);
	page_free(&page);
	summary_free(summary);
	chronicle_free(chronicle);
	return err;
}

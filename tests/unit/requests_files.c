/* Finding the inputs, reading them as people re-save them, and refusing them when broken. */
#include <ctype.h>
#include <iconv.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "requests/cell.h"
#include "requests/xlsx.h"
#include "tests/support/request_trace.h"
#include "tests/support/request_workbook.h"

#define A	 "chatcmpl-a--0"
#define TABLE	 TABLE_HEADER TABLE_ROW("a", 0) TABLE_ROW("b", 0)
#define STEPS	 STEPS_HEADER STEPS_OF(WORKER, A)
#define WORKBOOK "a--0_statistic.xlsx"
#define HEADING	 "a--0|response_length_tokens 3 / llm_time_sec 210 ms\n" WORKER " sum|total 174 ms\n"
#define LISTING                                                    \
	WORKER " detail|t0-p-b1 78|t1-d-b1 48|t2-d-b1 40\n" WORKER \
	       " wait||time-2 step-0 batch-0.0|time-9 step-0 batch-0.0"

static char *replaced(const char *text, const char *old, const char *new)
{
	const char *at = strstr(text, old);

	if (!at)
		return scope_printf("%s", text);
	return scope_printf("%.*s%s%s", (int)(at - text), text, new,
			    replaced(at + strlen(old), old, new));
}

/* The trace and the summary, as text. */
static const char *outcome(struct conversion made)
{
	return scope_printf("%s%s%s", file_contents(temp_path("trace.json"), NULL),
			    json_shown(made.summary), made.warnings);
}

static void assert_same_when_saved_as(const char *(*resave)(const char *csv))
{
	const char *expected;

	add_input(TABLE_CSV, TABLE_HEADER TABLE_ROW("a", 0));
	add_input(STEPS_CSV, STEPS);
	expected = outcome(convert());
	add_input(TABLE_CSV, resave(TABLE_HEADER TABLE_ROW("a", 0)));
	add_input(STEPS_CSV, resave(STEPS));
	assert_string_equal(outcome(convert()), expected);
}

static const char *on_windows(const char *csv)
{
	return scope_printf("\xef\xbb\xbf%s", replaced(csv, "\n", "\r\n"));
}

static const char *on_an_old_mac_with_tabs(const char *csv)
{
	return replaced(replaced(csv, "\n", "\r"), ",", "\t");
}

static const char *with_decimal_commas(const char *csv)
{
	char *resaved = replaced(csv, ",", ";");

	for (char *cell = resaved; (cell = strchr(cell, ';')); cell++) {
		char *point = cell + 1 + strspn(cell + 1, "0123456789");

		if (*point == '.' && strchr(";\n", point[1 + strspn(point + 1, "0123456789")]))
			*point = ',';
	}
	return resaved;
}

static const char *with_a_header_in_words(const char *csv)
{
	char *resaved = replaced(csv, ",", " , ");

	for (char *letter = resaved; *letter != '\n'; letter++)
		*letter = *letter == '_' ? ' ' : toupper(*letter);
	return resaved;
}

static const char *with_titles_and_empty_rows(const char *csv)
{
	return scope_printf("sep=,\n\"Run 7, title\"\nExported,5\" disks\n\n%s,,,\n  \n",
			    replaced(csv, "\n", ",\n\n"));
}

static const char *with_everything_quoted(const char *csv)
{
	char *resaved = scope_printf("\"%s", replaced(replaced(csv, ",", "\",\""), "\n", "\"\n\""));

	resaved[strlen(resaved) - 2] = '\0';
	return resaved;
}

TEST(tables_read_the_same_however_a_spreadsheet_saved_them)
{
	assert_same_when_saved_as(on_windows);
	assert_same_when_saved_as(on_an_old_mac_with_tabs);
	assert_same_when_saved_as(with_decimal_commas);
	assert_same_when_saved_as(with_a_header_in_words);
	assert_same_when_saved_as(with_titles_and_empty_rows);
	assert_same_when_saved_as(with_everything_quoted);
}

TEST(decimals_are_parsed_exactly)
{
	static const struct {
		const char *text;
		int64_t millionths;
	} good[] = {
		{ "1765339101.416489", 1765339101416489 },
		{ "1765339101,4164895", 1765339101416490 },
		{ "1.765339101416489E+09", 1765339101416489 },
		{ "-.5", -500000 },
		{ "5e-7", 1 },
		{ "4.9e-7", 0 },
		{ "0e999", 0 },
		{ "12", 12000000 },
	};
	static const char *const bad[] = { "",	  ".",	"1.2.3", "1,234.5", "1 234",
					   "inf", "1e", "1e99",	 "0x10",    "5 ms" };
	struct decimal number;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_true(cell_parse_decimal(good[i].text, 6, &number));
		assert_int_equal(number.value, good[i].millionths);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(cell_parse_decimal(bad[i], 6, &number));
}

static void add_table_with(const char *old, const char *new)
{
	add_input(TABLE_CSV, replaced(TABLE_HEADER TABLE_ROW("a", 0), old, new));
}

static void assert_sent_on_time(struct conversion made)
{
	assert_span(&made.timeline, slice_of(&made.timeline, A, "router"), AT(1000250),
		    AT(1210000));
}

TEST(date_text_is_read_in_the_zone_that_agrees_with_the_ticks)
{
	add_table_with(T "1.0,", "2026-05-29 04:26:41.00025,");
	assert_sent_on_time(convert("--timezone", "Asia/Shanghai"));
	assert_sent_on_time(convert("--timezone", "+08:00"));
	assert_refusal(start_converting("--timezone", "UTC"), 1, "8.00 hours from add_tick",
		       "--timezone=+08:00");
	add_table_with(T "1.0,", "2026/5/28 16:56:41.000250,");
	assert_refusal(start_converting("--timezone", "+01:00"), 1, "line 2", "--timezone=-03:30");
	assert_sent_on_time(convert("--timezone=-03:30"));
	add_table_with(T "1.0,", "2026-05-28T22:26:41.000250+02:00,");
	assert_sent_on_time(convert("--timezone", "Asia/Shanghai"));
	child_expect(start_converting("--timezone", "Asia/Shangai"), 2);
}

TEST(a_bad_cell_or_row_is_refused_with_its_line)
{
	static const struct {
		const char *old, *new, *line, *cause;
	} cases[] = {
		{ "add_tick", "added", "line 1", "no column add_tick" },
		{ "address", "host", "line 1", "no column address" },
		{ "output_len", "Add Tick", "line 1", "two columns named add_tick" },
		{ T "1.02", "#DIV/0!", "line 2", "schedule_tick is '#DIV/0!'" },
		{ T "1.02", T "1020", "line 2", "Unix seconds" },
		{ T "1.02", "46170.85", "line 2", "Unix seconds" },
		{ T "1.02", "\"1,780,000,001.02\"", "line 2", "thousands separators" },
		{ T "1.02", "\"" T "1,02\"", "line 2", "the other decimal mark" },
		{ T "1.0,", "05/06/2026 20:26:41,", "line 2", "a date like" },
		{ T "1.0,", "2026-02-30 20:26:41,", "line 2", "a date like" },
		{ ",40,", ",1.000,", "line 2", "two ways" },
		{ ",40,", ",40.5,", "line 2", "not a count" },
		{ ",40,", ",", "line 2", "the header has 12 cells, but this row has 11" },
		{ ",40,", ",40,0,", "line 2", "this row has 13" },
		{ ",40,", ",\"40\n\n,", "line 2", "never closed" },
		{ "\na--0", "\r\n\r\na\"--0", "line 3", "quote is out of place" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		add_table_with(cases[i].old, cases[i].new);
		assert_refusal(start_converting(), 1,
			       scope_printf(TABLE_CSV "', %s:", cases[i].line), cases[i].cause);
	}
	assert_int_not_equal(access(temp_path("refused.json"), F_OK), 0);
}

TEST(a_worker_file_is_refused_without_its_titles_or_times)
{
	add_input(STEPS_CSV, replaced(STEPS, "step_start_time", "start"));
	assert_refusal(start_converting(), 1, STEPS_CSV "', line 1", "no column step_start_time");
	add_input(STEPS_CSV, replaced(STEPS, "/2,", ","));
	assert_refusal(start_converting(), 1, STEPS_CSV "', line 3", "title is");
	add_input(STEPS_CSV, "");
	assert_refusal(start_converting(), 1, STEPS_CSV, "is empty");
}

static void add_step_of_length(const char *start, const char *end, const char *length_ms)
{
	add_input(STEPS_CSV,
		  scope_printf("title,step_start_time,step_finished_time,step_total_time\n" WORKER
			       "/npu:0/" A "/1," T "%s," T "%s,%s\n",
			       start, end, length_ms));
}

TEST(times_that_a_spreadsheet_rounded_are_refused_or_warned_of)
{
	static const char *const coarse_ends[] = { "1", "1.1", "1.04" };

	for (size_t i = 0; i < ARRAY_SIZE(coarse_ends); i++) {
		add_step_of_length("1", coarse_ends[i], "35.2");
		assert_contains(child_err(child_expect(start_converting(), 1)),
				"a spreadsheet has rounded them");
	}
	add_step_of_length("1.001", "1.036", "35.2");
	assert_contains(convert().warnings, "line 2: times were rounded to milliseconds");
	add_step_of_length("1", "1.04", "39.99996");
	assert_null(strstr(convert().warnings, "rounded"));
}

TEST(tables_that_were_joined_end_to_end_are_read_whole)
{
	const char *expected;

	add_input(TABLE_CSV, TABLE);
	expected = outcome(convert());
	add_input(TABLE_CSV,
		  TABLE_HEADER TABLE_ROW("a", 0) "\xef\xbb\xbf" TABLE_HEADER TABLE_ROW("b", 0));
	assert_string_equal(outcome(convert()), expected);
}

TEST(a_file_that_was_cut_short_loses_only_its_last_row)
{
	struct conversion made;

	add_input(STEPS_CSV, STEPS WORKER "/npu:0/" A "/4," T "1.2," T "1.3,False,2,2,\"[43, ");
	made = convert();
	assert_int_equal(arrlen(slices_of(&made.timeline, A, "step")), 3);
	assert_int_equal(int_at(made.summary, "left_out.cut_rows"), 1);
	assert_contains(made.warnings, STEPS_CSV "', line 5");
}

TEST(other_encodings_are_read_only_when_named)
{
	char *text = scope_printf("%s", TABLE), wide[2 * sizeof(TABLE) + 2], *end = wide;
	size_t left = strlen(text), room = sizeof(wide);
	iconv_t to_utf16 = iconv_open("UTF-16", "UTF-8");
	struct conversion made;
	FILE *file;

	add_table_with(",a,", ",\xb9\xec\xbc\xa3,");
	assert_refusal(start_converting(), 1, TABLE_CSV "', line 2", "--encoding");
	made = convert("--encoding", "gbk");
	assert_true(has_text(slice_of(&made.timeline, A, "router"), "args.app_id", "轨迹"));

	iconv(to_utf16, &text, &left, &end, &room);
	iconv_close(to_utf16);
	file = xchecked(fopen(input_path(TABLE_CSV), "we"));
	fwrite(wide, 1, end - wide, file);
	fclose(file);
	assert_refusal(start_converting(), 1, TABLE_CSV "', line 1", "--encoding");
	assert_int_equal(int_at(convert("--encoding", "utf-16").summary, "overall.requests"), 2);
	child_expect(start_converting("--encoding", "no-such"), 2);
}

TEST(files_are_recognised_by_content_whatever_their_names)
{
	struct conversion made;

	assert_int_equal(mkdir(input_path("run [1]"), 0777), 0);
	add_input("run [1]/requests.txt", TABLE);
	add_input("run [1]/rank0", STEPS_HEADER STEPS_OF("192.0.2.1 VLLM::Worker_TP0 pid=70", A));
	add_input("bare.csv", "title,step_start_time,step_finished_time\n" WORKER "/npu:0/" A
			      "/4," T "1.2," T "1.3\n");
	add_input("notes.csv", "app_id,address,reward\na," ADDRESS ",1\n");
	add_input("~$" WORKBOOK, "a lock file");
	assert_int_equal(symlink("gone", input_path("latest")), 0);
	workbook_write(input_path("run_woker_summary_statistic.xlsx"),
		       "worker|rollout_e2etime(s)\n" WORKER "|3.5", INLINE_STRINGS);
	workbook_write(input_path("all_IntegratedWorker.xlsx"), "title|step_start_time",
		       SHARED_STRINGS);
	output_of(TIDELINE("requests", inputs(), "-o", input_path("earlier.json")));
	made = convert();
	assert_int_equal(arrlen(slices_of(&made.timeline, A, "step")), 4);
	assert_int_equal(int_at(made.summary, "overall.requests"), 2);
	assert_int_equal(int_at(made.summary, "left_out.unrecognised_files"), 3);
}

TEST(a_table_takes_steps_only_from_the_folder_that_is_named)
{
	const char *table = add_input("mine.csv", TABLE_HEADER TABLE_ROW("a", 0));

	add_input(TABLE_CSV, TABLE);
	add_input(STEPS_CSV, STEPS);
	assert_int_equal(int_at(convert_with(ARGS(table)).summary, "overall.steps"), 0);
	assert_contains(json_shown(convert_with(ARGS(table, "--steps", inputs())).summary),
			"\"overall\":{\"requests\":1,\"steps\":3,");
}

TEST(the_routers_table_joins_the_schedulers_dumps)
{
	static const char dump[] = "{\"timestamp\": " T "9.0, \"request\": {\n\"" A
				   "-prefill-0badf00d\": {\"add_tick\": " T "1.01,\n"
				   "\"schedule_tick\": " T "1.02, \"prefill_done_tick\": " T
				   "1.1, \"finish_tick\": " T "1.2,\n"
				   "\"prompt_len\": 40, \"output_len\": 3}}}";
	struct conversion made;

	add_input("request_statistics.csv",
		  "request_id,app_id,address,start_time,end_time\na--0,a," ADDRESS "," T "1.0," T
		  "1.21\n");
	add_input("dump.json", dump);
	made = convert();
	assert_int_equal(int_at(made.summary, "overall.requests"), 1);
	assert_int_equal(int_at(made.summary, "overall.router_overhead_ns.max"), 20000000);
	assert_int_equal(int_at(made.summary, "overall.tpot_ns.max"), 50000000);
	assert_string_equal(made.warnings, "");

	add_input("dump.json", replaced(dump, "\"prompt_len\":", ""));
	assert_refusal(start_converting(), 1, "dump.json', line 4", "broken");
	add_input("dump.json", replaced(dump, T "1.2", "\"soon\""));
	assert_refusal(start_converting(), 1, "dump.json', line 2", "finish_tick");
}

TEST(workbooks_read_the_same_however_a_spreadsheet_saved_them)
{
	static const char *const resaved[] = {
		HEADING LISTING,
		"Run 7\nExported at 10:30\n\n" HEADING "a note\n" LISTING "\fNotes|none",
		("Notes\f\n| a--0 |RESPONSE_LENGTH_TOKENS 3\n|192.0.2.1\xc2\xa0Worker PID=70 DETAIL|T0-P-B1\xc2\xa0"
		 "78|t1-d-b1 48 |t2-d-b1 40\n|wait||time-2|time-9"),
	};
	const char *expected;

	add_input(TABLE_CSV, TABLE_HEADER TABLE_ROW("a", 0));
	workbook_write(input_path(WORKBOOK), HEADING LISTING, INLINE_STRINGS);
	expected = outcome(convert());
	assert_contains(
		expected,
		"\"name\":\"Decode-t2-d-b1: req_mpl-a--0 (estimated)\",\"cat\":\"decode\",\"ts\":159500,\"dur\":40000");
	for (size_t i = 0; i < ARRAY_SIZE(resaved); i++) {
		workbook_write(input_path(WORKBOOK), resaved[i], SHARED_STRINGS);
		assert_string_equal(outcome(convert()), expected);
	}
}

static void assert_sheet_refused(const char *xml, const char *cause)
{
	workbook_write_xml(input_path(WORKBOOK), xml, strlen(xml));
	assert_refusal(start_converting(), 1, WORKBOOK, cause);
}

TEST(a_broken_workbook_is_named_with_its_fault)
{
	assert_sheet_refused("<worksheet>\n<row></worksheet>", "sheet1.xml is broken at line 2");
	assert_sheet_refused("<row r='4'><c t='s'><v>7</v></c></row>",
			     "row 4 of sheet 1 uses a shared string");
	assert_sheet_refused("<!DOCTYPE w [<!ENTITY a 'aaaa'>]><w>&a;</w>", "document type");
	assert_sheet_refused(replaced(scope_printf("%100s", ""), " ", "<a>"), "nests deeper");
	workbook_write(input_path(WORKBOOK), LISTING, INLINE_STRINGS);
	assert_refusal(start_converting(), 1, WORKBOOK "': row 1", "request's id");
	assert_int_equal(truncate(input_path(WORKBOOK), 100), 0);
	assert_refusal(start_converting(), 1, WORKBOOK, "cut short");
}

TEST(a_workbook_that_inflates_past_the_limit_is_refused)
{
	uint32_t size = XLSX_INFLATED_LIMIT + 1, understated = 1000;
	char *xml = xcalloc(1, size), *zip;
	size_t zip_size;
	FILE *file;

	workbook_write_xml(input_path(WORKBOOK), xml, size);
	free(xml);
	assert_refusal(start_converting(), 1, WORKBOOK, "past the limit of 64.0 MiB");

	zip = file_contents(input_path(WORKBOOK), &zip_size);
	for (char *stated; (stated = memmem(zip, zip_size, &size, sizeof(size)));)
		memcpy(stated, &understated, sizeof(understated));
	file = xchecked(fopen(input_path(WORKBOOK), "we"));
	fwrite(zip, 1, zip_size, file);
	fclose(file);
	assert_refusal(start_converting(), 1, WORKBOOK, "the size that it states");
}

TEST(the_inputs_are_left_alone_and_the_merged_table_is_written_on_request)
{
	const char *merged = temp_path("merged.csv"), *listing;

	add_input(TABLE_CSV, TABLE);
	add_input("1.csv",
		  "title;step_finished_time;step_start_time;batch_num;seq_lens;note\n" WORKER
		  "/npu:0/" A "/2;" T "1,149;" T "1,101;2;[41, 7];=1+1\n");
	add_input("2.csv",
		  "title,step_start_time,step_finished_time,batch_num,forward_time\n" WORKER
		  "/npu:0/" A "/1," T "1.021," T "1.099,1,-0.5\n");
	listing = output_of(ARGS("ls", "-lA", "--full-time", inputs()));
	convert("--merged-workers", merged);
	assert_string_equal(
		file_contents(merged, NULL),
		"instance,title,step_finished_time,step_start_time,batch_num,seq_lens,note,forward_time\n" ADDRESS
		"," WORKER "/npu:0/" A "/1," T "1.099," T "1.021,1,,,-0.5\n" ADDRESS "," WORKER
		"/npu:0/" A "/2," T "1.149," T "1.101,2,\"[41, 7]\",'=1+1,\n");
	assert_contains(child_err(child_expect(start_converting("-o", input_path(TABLE_CSV)), 1)),
			"one of the inputs");
	assert_contains(child_err(child_expect(
				start_converting("--merged-workers", input_path("1.csv")), 1)),
			"one of the inputs");
	assert_string_equal(output_of(ARGS("ls", "-lA", "--full-time", inputs())), listing);
}

TEST(statistics_that_were_not_read_are_not_overwritten_either)
{
	const char *table = add_input(TABLE_CSV, TABLE), *steps = add_input(STEPS_CSV, STEPS);

	assert_refusal(child_start(TIDELINE("requests", "-o", steps, table)), 1, steps,
		       "write somewhere else");
	assert_string_equal(file_contents(steps, NULL), STEPS);
}

TEST(a_filter_that_does_nothing_is_pointed_out)
{
	add_input(TABLE_CSV, TABLE);
	assert_string_equal(convert("--instance", "192.0.2.1", "--trajectory", "a").warnings, "");
	assert_contains(convert("--instance", ADDRESS, "--instance", "192.0.2.9").warnings,
			"--instance '192.0.2.9' matches no");
	assert_contains(convert("--trajectory", "a", "--trajectory", "z").warnings,
			"--trajectory 'z' matches no");
	assert_contains(
		child_err(child_expect(
			child_start(TIDELINE("export", "a.tide", "-o", "-", "--from", "2s")), 2)),
		"need --requests");
}

TEST(failures_and_wrong_calls_do_not_exit_with_0)
{
	assert_refusal(start_converting(), 1, "found no request table", inputs());
	assert_refusal(start_converting(temp_path("absent")), 1, "absent", "No such file");
	add_input(TABLE_CSV, TABLE_HEADER);
	assert_refusal(start_converting(), 1, inputs(), "no request");
	add_input(TABLE_CSV, TABLE);
	assert_refusal(start_converting("-o", "/dev/full"), 1, "/dev/full", "No space");
	child_expect(child_start(TIDELINE("requests")), 2);
	child_expect(start_converting("--from", "noon"), 2);
	child_expect(start_converting("-o", "-", "--json"), 2);
	timeline_parse(output_of(TIDELINE("requests", inputs(), "-o", "-")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(tables_read_the_same_however_a_spreadsheet_saved_them),
		SCOPED_TEST(decimals_are_parsed_exactly),
		SCOPED_TEST(date_text_is_read_in_the_zone_that_agrees_with_the_ticks),
		SCOPED_TEST(a_bad_cell_or_row_is_refused_with_its_line),
		SCOPED_TEST(a_worker_file_is_refused_without_its_titles_or_times),
		SCOPED_TEST(times_that_a_spreadsheet_rounded_are_refused_or_warned_of),
		SCOPED_TEST(tables_that_were_joined_end_to_end_are_read_whole),
		SCOPED_TEST(a_file_that_was_cut_short_loses_only_its_last_row),
		SCOPED_TEST(other_encodings_are_read_only_when_named),
		SCOPED_TEST(files_are_recognised_by_content_whatever_their_names),
		SCOPED_TEST(a_table_takes_steps_only_from_the_folder_that_is_named),
		SCOPED_TEST(the_routers_table_joins_the_schedulers_dumps),
		SCOPED_TEST(workbooks_read_the_same_however_a_spreadsheet_saved_them),
		SCOPED_TEST(a_broken_workbook_is_named_with_its_fault),
		SCOPED_TEST(a_workbook_that_inflates_past_the_limit_is_refused),
		SCOPED_TEST(the_inputs_are_left_alone_and_the_merged_table_is_written_on_request),
		SCOPED_TEST(statistics_that_were_not_read_are_not_overwritten_either),
		SCOPED_TEST(a_filter_that_does_nothing_is_pointed_out),
		SCOPED_TEST(failures_and_wrong_calls_do_not_exit_with_0),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

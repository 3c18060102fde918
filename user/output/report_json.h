/* The report for programs. docs/report.md describes the fields. */
#pragma once

#include "base/json.h"
#include "model/losses.h"
#include "output/report_text.h"

void report_json_print(const struct model *model, const struct report_options *options, FILE *out);

/* "lost": the total, and one key for each cause. */
void report_json_add_losses(cJSON *object, const struct loss_counts *losses);

/* The report as one web page that needs nothing else. user/web/ has the page; this, its data. */
#pragma once

#include <stdio.h>

#include "model/model.h"

/* Reads the capture twice. Logs its errors. */
int html_print_capture(const char *capture_path, FILE *out);
/* Of a model as it stands: without charts over time, and with address maps of now alone. */
void html_print_model(const struct model *model, FILE *out);

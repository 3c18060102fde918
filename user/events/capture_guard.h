#pragma once

/* Logs and fails if an output would replace a capture, as after `-o *.tide`. NULL is fine. */
int capture_guard(const char *output_path);

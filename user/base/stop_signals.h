#pragma once

/*
 * Blocks SIGINT, SIGTERM and SIGHUP, and returns a non-blocking signalfd that is readable once
 * one of them has come. Call it before starting a thread. Logs and returns -errno on failure.
 */
int stop_signals_open(void);

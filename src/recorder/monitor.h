/* The thread that talks to CUPTI and the driver, either of which may block it for long. */
#pragma once

void monitor_start(void);
/* Collects the last GPU records, waiting a bounded time. It may be called more than once. */
void monitor_stop(void);

/* Switches CUPTI's GPU records on and off, and has them delivered. */
#pragma once

#include <stdbool.h>

void cupti_activity_start(void);
/* CUPTI has shut down and must not be called again. */
void cupti_activity_abandon(void);

/* Drains our records and leaves CUPTI's buffers, kinds and clock to another client in the job. */
void cupti_activity_lend(void);
/* Takes them back. `clock_replaced` says that the other client has installed a clock of its own. */
void cupti_activity_reclaim(bool clock_replaced);

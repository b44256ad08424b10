/* The recorder's use of CUPTI, as the rest of the recorder sees it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Subscribes to calls and turns on GPU records, or notes why it cannot. */
void cupti_start(void);

/* For the monitor, on each tick and at exit: has CUPTI deliver the GPU records that it holds. */
void cupti_collect(void);
void cupti_collect_last(void);
/* Whether GPU records are on and none has yet shown that it carries its call's ID. */
bool cupti_join_is_unproven(void);

/* The API version of this dlopen handle, if it is the CUPTI that we use. Otherwise zero. */
uint32_t cupti_version_if_in_use(const void *library);

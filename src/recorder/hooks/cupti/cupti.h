/* The recorder's use of CUPTI, as the rest of the recorder sees it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Subscribes to calls and turns on GPU records, or notes why it cannot. */
void cupti_start(void);

/* For a function that the job has looked up: its twin in the copy of CUPTI that we use, if the job
 * has loaded another. The driver serves only one of them. */
void *cupti_function_in_use(const char *name, void *found);

/* The API version of this dlopen handle, if it is the CUPTI that we use. Otherwise zero. */
uint32_t cupti_version_if_in_use(const void *library);

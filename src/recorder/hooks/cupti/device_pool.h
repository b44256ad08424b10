/* Bounds the pool of buffers in which the GPU leaves its times for CUPTI.
 *
 * CUPTI 13.0 is reported never to reuse the room that a graph's nodes took, so that a long run of
 * replays takes about 1 GiB and then gets zero times. We allow it far less, and step down when that
 * is spent. */
#pragma once

#include "recorder/hooks/cupti/gpu_records.h"

/* Sets the limit. While a client in the job traces kernels, it has the pool that it would have
 * alone. */
void device_pool_bound(void);
/* A client's own limit, which holds whenever it traces. */
void device_pool_set_client_limit(size_t buffers);
size_t device_pool_client_limit(void);

/* For each buffer that comes back unforced. */
void device_pool_count(uint64_t buffer_number, struct gpu_record_counts counts);
/* For the monitor. */
void device_pool_step_down_if_spent(void);

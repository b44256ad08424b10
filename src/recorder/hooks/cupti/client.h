/* What CUPTI's activity calls mean for a client in the job, such as torch.profiler, that shares our
 * subscription. The client sees what it would see alone, and little of it reaches CUPTI. */
#pragma once

#include "recorder/hooks/cupti/client_records.h"

CUptiResult client_register(struct client_handlers handlers);
CUptiResult client_switch_kind(CUpti_ActivityKind kind, bool on);
/* For a kind that CUPTI has turned on by another call, or for single calls of an API kind. */
void client_note_kind(CUpti_ActivityKind kind, bool on);
CUptiResult client_flush(uint32_t flags);
CUptiResult client_timestamp(uint64_t *time);
CUptiResult client_set_attribute(int attribute, size_t *size, void *value);
CUptiResult client_get_attribute(int attribute, size_t *size, void *value);
/* Turns its kinds off, gives it its last records and forgets its settings. */
void client_finish(void);

/* Makes room for a CUPTI client inside the job, such as torch.profiler.
 *
 * CUPTI has one subscriber and one set of buffer callbacks. The guest shares our subscription and
 * gets the callbacks that it asks for. It borrows the activity records outright, from its first use
 * of them until it has disabled every kind and flushed. */
#pragma once

#include <cupti.h>

void cupti_guest_forward(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);

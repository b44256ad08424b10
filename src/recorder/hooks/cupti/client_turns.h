/* Tells which of our records a client would have got alone: those of work that was launched while
 * it had their kind on. Correlation IDs mark the turns, since records come late and out of order.
 */
#pragma once

#include <stdatomic.h>

#include "recorder/hooks/cupti/kinds.h"

/* The client has changed its kinds, from the next call on. */
void client_turns_change(kind_set kinds);
/* That call has this ID. */
void client_turns_begin(uint32_t correlation);
/* No record of the turns so far is still to come. */
void client_turns_forget_past(void);

/* The kind under which the client gets the record, or CUPTI_ACTIVITY_KIND_INVALID if it does not.
 */
CUpti_ActivityKind client_turns_kind_of(const CUpti_Activity *record);

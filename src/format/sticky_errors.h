/* The results that say that earlier GPU work went wrong and its context is lost. Any later call
 * may return one. The runtime and the driver number them alike. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline bool result_is_sticky(uint32_t result)
{
    return result == 214 || result == 220 || result == 226 || result == 700 || result == 702 ||
           result == 710 || (result >= 714 && result <= 719) || result == 721;
}

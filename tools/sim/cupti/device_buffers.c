/* The pool of buffers on the device, in which the GPU leaves its times. An operation that finds no
 * slot gets zero times. All of this runs under the driver's lock, but for the cures. */
#include "profiler.h"

static size_t buffers, slots_in_use;
static _Atomic size_t slots_kept;

static bool is_pinned(void)
{
    return attribute_value(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED);
}

static bool add_buffer(int device)
{
    if (buffers >= attribute_value(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT))
        return false;
    size_t bytes = attribute_value(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE);
    if (!is_pinned() && !simgpu_charge_memory(device, bytes))
        return false;
    buffers++;
    return true;
}

static bool keeps_slot(const struct sim_operation *operation)
{
    if (!operation->graph_id || sim_switch_is(SIMGPU_DEVICE_BUFFERS, "reused"))
        return false;
    return operation->kind != SIM_GRAPH || sim_switch_is(SIMGPU_DEVICE_BUFFERS, "kept-by-graphs");
}

void device_buffers_take_slot(const struct sim_operation *operation, struct sim_ticket *ticket)
{
    if (slots_kept && is_pinned())
        device_buffers_try_cure("pinned");
    size_t slots = buffers * sim_switch_number(SIMGPU_DEVICE_BUFFER_RECORDS);
    ticket->has_slot = slots_in_use + slots_kept < slots || add_buffer(operation->device);
    ticket->keeps_slot = keeps_slot(operation);
    slots_in_use += ticket->has_slot;
}

void device_buffers_release_slot(const struct sim_ticket *ticket)
{
    slots_in_use -= ticket->has_slot;
    if (ticket->has_slot && ticket->keeps_slot)
        slots_kept++;
}

void device_buffers_try_cure(const char *event)
{
    if (sim_switch_is(SIMGPU_DEVICE_BUFFER_CURE, event))
        slots_kept = 0;
}

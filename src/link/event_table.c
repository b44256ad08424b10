#include "link/event_table.h"

#include "base/memory.h"
#include "base/text.h"

enum {
    /* A job that leaks events must not take the reader's memory with it. */
    MAX_EVENTS = 1 << 17,
    MAX_DESTROYED = 1 << 12,
};

void event_table_finish(struct event_table *table)
{
    map_finish_freeing(&table->events);
    VEC_FINISH(&table->destroyed);
    map_finish(&table->last_launches);
    map_finish(&table->streams_seen);
    map_finish(&table->host_functions);
    *table = (struct event_table){0};
}

/* A handle is free again before its destruction returns, so another thread's event can have it. */
static struct event *event_of(const struct event_table *table, const struct call *call)
{
    struct event *event = map_get_pointer(&table->events, call->object);
    bool of_predecessor = event && call->kind == CALL_EVENT_DESTROY && !event->destroyed.api &&
                          call->start < event->created.time;
    return of_predecessor ? NULL : event;
}

struct event_use event_table_look_up(const struct event_table *table,
                                     const struct linked_call *call)
{
    const struct event *event = event_of(table, &call->call);
    if (!event || !event->generation)
        return (struct event_use){call, event, !event && table->events.count == MAX_EVENTS};
    uint64_t time = event->record.time;
    bool finished =
        time <= table->device_seen || time <= map_get(&table->streams_seen, event->stream);
    return (struct event_use){call, event, .seen_complete = finished,
                              .called_back =
                                  time <= map_get(&table->host_functions, event->stream)};
}

static struct event *add(struct event_table *table, uint64_t handle)
{
    if (table->events.count == MAX_EVENTS)
        return NULL;
    struct event *event = memory_zeroed(sizeof *event);
    map_put_pointer(&table->events, handle, event);
    return event;
}

static void remember_destroyed(struct event_table *table, uint64_t handle)
{
    if (table->destroyed.count < MAX_DESTROYED) {
        VEC_PUSH(&table->destroyed, handle);
        return;
    }
    uint64_t *oldest = &table->destroyed.items[table->oldest_destroyed++ % MAX_DESTROYED];
    const struct event *event = map_get_pointer(&table->events, *oldest);
    if (event && event->destroyed.api && *oldest != handle)
        free(map_remove_pointer(&table->events, *oldest));
    *oldest = handle;
}

static void see_finished(struct event_table *table, uint64_t stream, uint64_t time)
{
    if (time > map_get(&table->streams_seen, stream))
        map_put(&table->streams_seen, stream, time);
}

static void record(const struct event_table *table, struct event *event,
                   const struct linked_call *linked)
{
    event->generation++;
    event->record = call_mark_of(linked);
    event->correlation = linked->call.correlation;
    event->stream = call_stream_key(&linked->call);
    event->last_launch = map_get(&table->last_launches, event->stream);
    event->captured = linked->capture != CAPTURE_NONE;
    event->awaited = false;
}

static void apply_to_event(struct event_table *table, const struct linked_call *linked)
{
    const struct call *call = &linked->call;
    struct event *event = event_of(table, call);
    /* An event can be older than the trace. */
    if (!event && (call->kind == CALL_EVENT_CREATE || call->kind == CALL_EVENT_RECORD))
        event = add(table, call->object);
    if (!event)
        return;

    if (call->kind == CALL_EVENT_CREATE) {
        *event = (struct event){.created = call_mark_of(linked), .flags = (unsigned)call->amount};
    } else if (call->kind == CALL_EVENT_RECORD) {
        record(table, event, linked);
    } else if (call->kind == CALL_EVENT_DESTROY) {
        event->destroyed = call_mark_of(linked);
        remember_destroyed(table, call->object);
    } else {
        event->awaited = true;
        if (call->kind != CALL_EVENT_WAIT && event->generation && !event->captured)
            see_finished(table, event->stream, event->record.time);
    }
}

void event_table_apply(struct event_table *table, const struct linked_call *linked)
{
    const struct call *call = &linked->call;
    if (call->result || call->unfinished)
        return;
    if (linked->submits) {
        map_put(&table->last_launches, call_stream_key(call), call->correlation);
    } else if (call_names_event(call)) {
        apply_to_event(table, linked);
    } else if (call->kind == CALL_STREAM_SYNC || call->kind == CALL_STREAM_QUERY) {
        see_finished(table, call_stream_key(call), call->start);
    } else if (call->kind == CALL_STREAM_WORK &&
               (strstr(call->api, "LaunchHostFunc") || strstr(call->api, "StreamAddCallback"))) {
        map_put(&table->host_functions, call_stream_key(call), call->start);
    } else if (call->kind == CALL_DEVICE_SYNC) {
        table->device_seen = call->start;
    } else if (call->kind == CALL_STREAM_DESTROY) {
        map_remove(&table->last_launches, call->stream);
        /* Its events may outlive it, so what was seen of it is kept while there is room. */
        if (table->host_functions.count > MAX_EVENTS)
            map_remove(&table->host_functions, call->stream);
        if (table->streams_seen.count > MAX_EVENTS)
            map_remove(&table->streams_seen, call->stream);
    }
}

#include "format/records.h"

#include <string.h>

#define FIELD(type, name) (1U << (offsetof(struct type##_record, name) / sizeof(uint64_t)))
#define CONTEXT_REFERENCES(type)                                                                   \
    (FIELD(type, context.stack) | FIELD(type, context.python_stack) | FIELD(type, context.range) | \
     FIELD(type, context.plan))
#define CALL_REFERENCES (FIELD(call, api) | CONTEXT_REFERENCES(call) | FIELD(call, kernel))

enum {
    FIRST_FIELD = 1
};

static const struct record_schema schemas[RECORD_TYPE_COUNT] = {
    [RECORD_PROCESS] = {ROLE_HEAD},
    [RECORD_FACT] = {ROLE_HEAD},
    [RECORD_LIBRARY] = {ROLE_HEAD},
    [RECORD_DEVICE] = {ROLE_HEAD},
    [RECORD_NOTE] = {ROLE_HEAD},
    [RECORD_END] = {ROLE_HEAD},
    [RECORD_NAME] = {ROLE_DEFINITION, .deltas = FIRST_FIELD},
    [RECORD_MODULE] = {ROLE_DEFINITION, .deltas = FIRST_FIELD},
    [RECORD_FRAME] = {ROLE_DEFINITION, .deltas = FIRST_FIELD, .references = FIELD(frame, module)},
    [RECORD_STACK] = {ROLE_DEFINITION, .blob_of_ids = true, .deltas = FIRST_FIELD},
    [RECORD_PYTHON_FRAME] = {ROLE_DEFINITION, .deltas = FIRST_FIELD,
                             .references =
                                 FIELD(python_frame, file) | FIELD(python_frame, function)},
    [RECORD_PYTHON_STACK] = {ROLE_DEFINITION, .blob_of_ids = true, .deltas = FIRST_FIELD},
    [RECORD_RANGE] = {ROLE_DEFINITION, .deltas = FIRST_FIELD,
                      .references =
                          FIELD(range, parent) | FIELD(range, name) | FIELD(range, origin)},
    [RECORD_PLAN] = {ROLE_DEFINITION, .pinned = true, .deltas = FIRST_FIELD},
    [RECORD_NODE] = {ROLE_DEFINITION, .pinned = true,
                     .deltas = FIRST_FIELD | FIELD(node, since) | FIELD(node, start) |
                               FIELD(node, correlation) | FIELD(node, context.sequence),
                     .references = FIELD(node, api) | CONTEXT_REFERENCES(node)},
    [RECORD_CALL] = {ROLE_EVENT,
                     .deltas = FIELD(call, end) | FIELD(call, correlation) | FIELD(call, thread) |
                               FIELD(call, stream) | FIELD(call, context.sequence),
                     .references = CALL_REFERENCES},
    [RECORD_OPEN_CALL] = {ROLE_EVENT, .references = CALL_REFERENCES * FIELD(open_call, call)},
    [RECORD_FIRST_FAILURE] = {ROLE_HEAD,
                              .references = CALL_REFERENCES * FIELD(first_failure, call)},
    [RECORD_GPU_OP] = {ROLE_EVENT,
                       .deltas =
                           FIELD(gpu_op, start) | FIELD(gpu_op, correlation) | FIELD(gpu_op, node),
                       .references = FIELD(gpu_op, name)},
    [RECORD_SPAN] = {ROLE_EVENT,
                     .deltas = FIELD(span, end) | FIELD(span, thread) | FIELD(span, sequence) |
                               FIELD(span, framework_id),
                     .references = FIELD(span, range)},
    [RECORD_COMMUNICATOR] = {ROLE_HEAD},
    [RECORD_COLLECTIVE] = {ROLE_EVENT,
                           .deltas = FIELD(collective, start) | FIELD(collective, thread) |
                                     FIELD(collective, stream) | FIELD(collective, communicator) |
                                     FIELD(collective, sequence) |
                                     FIELD(collective, context.sequence),
                           .references = FIELD(collective, api) | CONTEXT_REFERENCES(collective)},
    [RECORD_FORGET] = {ROLE_EVENT, .deltas = FIRST_FIELD},
};

const struct record_schema *record_schema(uint32_t type)
{
    return &schemas[type < RECORD_TYPE_COUNT ? type : RECORD_PADDING];
}

void record_read(const struct record *record, void *body, size_t size)
{
    size_t present = record->field_count * sizeof(uint64_t);
    if (present >= size) {
        memcpy(body, record->fields, size);
        return;
    }
    memset(body, 0, size);
    if (present)
        memcpy(body, record->fields, present);
}

#include "read/kineto/importer.h"

#include "base/memory.h"
#include "base/text.h"
#include "read/kineto/api_names.h"
#include "read/kineto/entries.h"
#include "read/kineto/header.h"
#include "read/kineto/values.h"

enum {
    MICROSECONDS = 3, /* as a power of ten, in nanoseconds */
    MAX_DAMAGE = 1000,
    MAX_THREAD_NAMES = 1 << 14,
    HARMLESS_API = 1 << 8,
};

#define SECOND INT64_C(1000000000)
#define MAX_TIME (INT64_C(1) << 62)

struct category {
    const char *name;
    enum entry_kind entry;
    unsigned kind; /* of a range or GPU operation; a call's flags */
};

#define CALL_OF_LIBRARY (1U << 31)

static const struct category categories[] = {
    {"python_function", ENTRY_FRAME},
    {"cpu_op", ENTRY_RANGE, RANGE_OPERATOR},
    {"cuda_runtime", ENTRY_CALL},
    {"kernel", ENTRY_GPU_OP, GPU_KERNEL},
    {"cuda_driver", ENTRY_CALL, CALL_DRIVER},
    {"gpu_memcpy", ENTRY_GPU_OP, GPU_COPY},
    {"gpu_memset", ENTRY_GPU_OP, GPU_FILL},
    {"user_annotation", ENTRY_RANGE, RANGE_USER},
    {"cuda_library", ENTRY_CALL, CALL_OF_LIBRARY},
    /* Before 2022. */
    {"Operator", ENTRY_RANGE, RANGE_OPERATOR},
    {"Runtime", ENTRY_CALL},
    {"Kernel", ENTRY_GPU_OP, GPU_KERNEL},
    {"Memcpy", ENTRY_GPU_OP, GPU_COPY},
    {"Memset", ENTRY_GPU_OP, GPU_FILL},
};

struct row_name {
    uint64_t pid;
    struct thread_name thread;
};

struct importer {
    struct process *process;
    struct sorter *sorter;
    struct error *error;
    struct values values;
    struct header header;
    struct bytes record;
    struct map api_kinds; /* by name: one more than the kind, and HARMLESS_API */
    VEC(struct row_name) row_names;

    uint64_t known_events, foreign_events;
    int64_t earliest, latest;
    int64_t recent_time;
    bool has_pid, has_gpu_op;
    bool calls_in_doubt; /* there was damage, and not among the operators that Kineto lists first */
    bool edge_in_doubt;  /* it may have held a call older than the oldest that was read */
};

static const struct category *category_of(const struct event_fields *event)
{
    struct token name = token_unquoted(event_get(event, FIELD_CATEGORY));
    for (size_t i = 0; name.size && i < COUNT_OF(categories); i++)
        if (*name.text == *categories[i].name && token_is(name, categories[i].name))
            return &categories[i];
    return NULL;
}

/* Where another tool needs a false value, cutrail's export keeps the true one beside it. */
static enum field truest(const struct event_fields *event, enum field usual, enum field true_one)
{
    return event_has(event, true_one) ? true_one : usual;
}

static uint64_t number_of(const struct event_fields *event, enum field field)
{
    return event_has(event, field) ? token_unsigned(event->values[field]) : 0;
}

static bool is_true(const struct event_fields *event, enum field field)
{
    return token_is(event_get(event, field), "true");
}

static void read_range(struct importer *importer, const struct event_fields *event,
                       const struct category *category, struct range_entry *range)
{
    *range = (struct range_entry){
        .name = values_text(&importer->values, event_get(event, FIELD_NAME)),
        .kind = category->kind,
        .framework_id = number_of(event, truest(event, ARG_FUNCTION_ID, ARG_TRUE_FUNCTION_ID)),
        .external_id = number_of(event, ARG_EXTERNAL_ID),
    };
    int64_t sequence;
    uint16_t forward_thread = number_of(event, ARG_FORWARD_THREAD);
    if (token_number(event_get(event, ARG_SEQUENCE), 0, &sequence) && sequence >= 0)
        range->sequence = SEQUENCE_OF(forward_thread, sequence);
    if (event_has(event, ARG_CALL_STACK))
        range->stack = values_stack(&importer->values, event_get(event, ARG_CALL_STACK));

    if (text_starts_with(range->name, STEP_PREFIX))
        range->kind = RANGE_USER;
    else if ((forward_thread && range->sequence) ||
             text_starts_with(range->name, "autograd::engine::evaluate_function: "))
        range->kind = RANGE_BACKWARD;
}

static void read_call(struct importer *importer, const struct event_fields *event,
                      const struct category *category, struct call_entry *call)
{
    struct values *values = &importer->values;
    const char *api = values_text(values, event_get(event, truest(event, FIELD_NAME, ARG_API)));
    uint64_t known = map_get(&importer->api_kinds, (uintptr_t)api);
    if (!known) {
        enum call_kind kind = api_name_kind(api);
        known = (kind + 1) | (kind == CALL_OTHER && api_name_is_harmless(api) ? HARMLESS_API : 0);
        map_put(&importer->api_kinds, (uintptr_t)api, known);
    }
    *call = (struct call_entry){
        .api = api,
        .kind = category->kind == CALL_OF_LIBRARY ? CALL_LIBRARY : known % HARMLESS_API - 1,
        .flags = (category->kind & CALL_DRIVER) |
                 (known & HARMLESS_API || is_true(event, ARG_EMPTY) ? CALL_EMPTY : 0) |
                 (event_has(event, ARG_CAPTURE_STATE) ? CALL_MADE_NODE : 0),
        .correlation = number_of(event, ARG_CORRELATION),
        .result = number_of(event, ARG_RESULT),
        .unfinished = is_true(event, ARG_UNFINISHED),
        .conclusion = values_conclusion(values, event),
    };

    uint64_t *first = &importer->process->first_correlation;
    if (call->correlation && (!*first || call->correlation < *first)) {
        *first = call->correlation;
        importer->edge_in_doubt = importer->calls_in_doubt;
    }
}

/* A GPU row's pid and tid are its device and stream, where the arguments do not say. */
static uint64_t argument_or_row(const struct event_fields *event, enum field argument,
                                enum field row)
{
    int64_t number;
    if (token_number(event_get(event, argument), 0, &number))
        return (uint32_t)number;
    return number_of(event, event_has(event, argument) ? argument : row);
}

static void read_gpu_op(struct importer *importer, const struct event_fields *event,
                        const struct category *category, struct gpu_op_entry *op)
{
    struct values *values = &importer->values;
    *op = (struct gpu_op_entry){
        .name = values_text(values, event_get(event, truest(event, FIELD_NAME, ARG_TRUE_NAME))),
        .kind = category->kind,
        .untimed = is_true(event, ARG_UNTIMED),
        .correlation = number_of(event, truest(event, ARG_CORRELATION, ARG_TRUE_CORRELATION)),
        .device = argument_or_row(event, ARG_DEVICE, FIELD_PID),
        .context = number_of(event, ARG_CONTEXT),
        .stream = argument_or_row(event, truest(event, ARG_STREAM, ARG_TRUE_STREAM), FIELD_TID),
        .graph = number_of(event, ARG_GRAPH),
        .node = number_of(event, ARG_NODE),
        .bytes = number_of(event, category->kind == GPU_KERNEL ? ARG_SHARED_MEMORY : ARG_BYTES),
        .grid = dimensions_of(event_get(event, ARG_GRID)),
        .block = dimensions_of(event_get(event, ARG_BLOCK)),
        .registers = number_of(event, ARG_REGISTERS),
        .conclusion = values_conclusion(values, event),
    };
    if (event_has(event, ARG_COLLECTIVE)) {
        bytes_clear(&values->built);
        append_details(event, &values->built);
        op->details = shared_pool_intern(values->pool, values->built.data, values->built.size);
    }
}

static bool read_times(const struct event_fields *event, int64_t *start, uint64_t *duration)
{
    int64_t length = 0;
    if (!token_number(event_get(event, FIELD_TIME), MICROSECONDS, start) ||
        (event_has(event, FIELD_DURATION) &&
         !token_number(event_get(event, FIELD_DURATION), MICROSECONDS, &length)))
        return false;
    /* An operator that was still open when profiling stopped has a negative duration. */
    *duration = length < 0 ? 0 : length;
    return *start > -MAX_TIME && *start < MAX_TIME && length < MAX_TIME;
}

/* Longer ones go first, and then those that began first, which their IDs show. */
static struct sort_key key_of(const struct entry *entry, const struct event_fields *event,
                              int64_t start)
{
    static const enum field ids[] = {ARG_PYTHON_ID, ARG_EXTERNAL_ID, ARG_CORRELATION,
                                     ARG_CORRELATION};
    uint64_t shortness = entry->kind == ENTRY_GPU_OP ? 0 : MAX_TIME - 1 - entry->duration;
    return (struct sort_key){start, entry->kind << 62 | shortness,
                             number_of(event, ids[entry->kind])};
}

static void note_time(struct importer *importer, struct entry *entry, int64_t *start)
{
    /* Without a time, its neighbours in the file say best where its launch is. */
    if (entry->kind == ENTRY_GPU_OP && (entry->op.untimed || (!*start && !entry->duration))) {
        entry->op.untimed = true;
        *start = *start ? *start : importer->recent_time;
        return;
    }
    int64_t end = *start + (int64_t)entry->duration;
    importer->earliest = *start < importer->earliest ? *start : importer->earliest;
    importer->latest = end > importer->latest ? end : importer->latest;
    importer->recent_time = *start;
}

static enum event_outcome add_entry(struct importer *importer, const struct event_fields *event,
                                    const struct category *category)
{
    struct entry entry = {category->entry};
    int64_t start;
    if (!read_times(event, &start, &entry.duration))
        return EVENT_MALFORMED;
    importer->known_events++;
    if (entry.kind == ENTRY_FRAME) {
        entry.frame.frame = values_frame(&importer->values, event_get(event, FIELD_NAME));
        if (!entry.frame.frame)
            return EVENT_TAKEN;
    } else if (entry.kind == ENTRY_RANGE) {
        read_range(importer, event, category, &entry.range);
        importer->calls_in_doubt &= importer->has_gpu_op;
    } else if (entry.kind == ENTRY_CALL) {
        read_call(importer, event, category, &entry.call);
    } else {
        read_gpu_op(importer, event, category, &entry.op);
        importer->has_gpu_op = true;
    }
    if (entry.kind != ENTRY_GPU_OP) {
        entry.pid = row_number(event_get(event, FIELD_PID));
        entry.thread = row_number(event_get(event, FIELD_TID));
    }
    if (!importer->has_pid && (entry.kind == ENTRY_RANGE || entry.kind == ENTRY_CALL)) {
        importer->process->pid = entry.pid;
        importer->has_pid = true;
    }
    note_time(importer, &entry, &start);

    struct bytes *record = &importer->record;
    bytes_clear(record);
    entry_encode(&entry, record);
    if (entry.kind == ENTRY_RANGE)
        append_details(event, record);
    return sorter_add(importer->sorter, key_of(&entry, event, start), record->data, record->size,
                      importer->error)
               ? EVENT_TAKEN
               : EVENT_FATAL;
}

/* From "thread 1234 (python)". */
static void add_row_name(struct importer *importer, const struct event_fields *event)
{
    if (!token_is(event_get(event, FIELD_NAME), "\"thread_name\"") ||
        importer->row_names.count == MAX_THREAD_NAMES)
        return;
    const char *label = values_text(&importer->values, event_get(event, ARG_NAME));
    const char *open = strchr(label, '(');
    if (!text_starts_with(label, "thread ") || !open || !text_ends_with(open, ")"))
        return;
    const char *name =
        shared_pool_intern(importer->values.pool, open + 1, strlen(open) - strlen("()"));
    VEC_PUSH(&importer->row_names,
             (struct row_name){row_number(event_get(event, FIELD_PID)),
                               {row_number(event_get(event, FIELD_TID)), name}});
}

/* Work whose phase or category is garbled must not vanish without a word. */
static bool looks_like_gpu_op(const struct event_fields *event)
{
    return event_has(event, ARG_CORRELATION) && event_has(event, ARG_DEVICE) &&
           (event_has(event, ARG_GRID) || event_has(event, ARG_BYTES));
}

static enum event_outcome on_event(void *self, const struct event_fields *event)
{
    struct importer *importer = self;
    struct token phase = event_get(event, FIELD_PHASE);
    if (token_is(phase, "\"M\"")) {
        add_row_name(importer, event);
        return EVENT_TAKEN;
    }
    const struct category *category = token_is(phase, "\"X\"") ? category_of(event) : NULL;
    if (!category && looks_like_gpu_op(event))
        return EVENT_MALFORMED;
    if (!category) {
        importer->header.is_kineto |= token_is(event_get(event, FIELD_CATEGORY), "\"Trace\"");
        importer->foreign_events++;
        return EVENT_TAKEN;
    }
    /* cutrail's export makes these up for other tools, and would make them up again. */
    if (is_true(event, ARG_DEDUCED) && category->entry != ENTRY_GPU_OP)
        return EVENT_TAKEN;
    return add_entry(importer, event, category);
}

static void on_member(void *self, struct token key, struct token value)
{
    struct importer *importer = self;
    header_read_member(&importer->header, &importer->values, importer->process, key, value);
}

static void on_skipped(void *self, const struct skipped_text *skipped)
{
    struct importer *importer = self;
    struct process *process = importer->process;
    importer->calls_in_doubt = true;
    if (process->damage.count < MAX_DAMAGE) {
        VEC_PUSH(&process->damage,
                 (struct damage){process->path, skipped->offset, skipped->size, skipped->events,
                                 shared_pool_text(importer->values.pool, skipped->cause)});
        return;
    }
    struct damage *last = &process->damage.items[MAX_DAMAGE - 1];
    last->size += skipped->size;
    last->records += skipped->events;
    last->cause = "there are too many faults to list from here on";
}

static uint64_t base_time_of(const struct importer *importer)
{
    int64_t earliest = importer->earliest, base = importer->header.base_time;
    if (base < 0 || base >= MAX_TIME || earliest >= EARLIEST_UNIX_TIME)
        base = 0;
    /* A time of zero would mean that there is none. */
    return earliest + base > 0 ? base : (-earliest / SECOND + 1) * SECOND;
}

static bool conclude(struct importer *importer, struct imported_events *events)
{
    struct process *process = importer->process;
    if (importer->foreign_events && !importer->known_events && !importer->header.is_kineto)
        return fail(importer->error,
                    "this is a Chrome trace, but not one of torch.profiler's: it has no operators, "
                    "CUDA calls or GPU operations");
    if (importer->earliest > importer->latest)
        importer->earliest = importer->latest = 0;
    events->base_time = base_time_of(importer);
    process->window_start = process->start_time = events->base_time + importer->earliest;
    process->end_time = events->base_time + importer->latest;
    if (importer->edge_in_doubt)
        process->first_correlation = 0;
    VEC_EACH(row, &importer->row_names)
        if (row->pid == process->pid)
            VEC_PUSH(&process->threads, row->thread);
    return sorter_seal(&events->sorter, importer->error);
}

bool import_events(int fd, size_t window, struct shared_pool *pool, struct process *process,
                   struct imported_events *events, struct error *error)
{
    struct importer importer = {process, &events->sorter,       error,
                                {pool},  .earliest = INT64_MAX, .latest = INT64_MIN};
    struct document_visitor visitor = {&importer, on_event, on_member, on_skipped};
    struct byte_source *source = byte_source_create(fd);
    bool imported = document_walk(source, window, &visitor, error) && conclude(&importer, events);
    byte_source_destroy(source);
    values_finish(&importer.values);
    bytes_finish(&importer.record);
    map_finish(&importer.api_kinds);
    VEC_FINISH(&importer.row_names);
    return imported;
}

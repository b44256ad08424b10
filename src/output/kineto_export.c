#include "output/kineto_export.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <sys/stat.h>

#include "base/text.h"
#include "link/demangle.h"
#include "link/linker.h"
#include "output/describe.h"
#include "output/json_writer.h"
#include "output/output_file.h"

/* Several processes in one file must not share rows or correlation IDs. */
enum {
    CORRELATION_SHIFT = 40,
    DEVICES_PER_PROCESS = 64,
    PID_SHIFT = 23
};

struct exporter {
    struct json_writer json;
    struct pool *pool;
    uint64_t base_time;
    uint64_t ordinal; /* of the process within the file */
    const struct process *process;
    struct map texts;   /* descriptions, by what they describe */
    struct map streams; /* device and stream pairs that have a row */
};

static uint64_t host_pid(const struct exporter *exporter)
{
    return exporter->process->pid + (exporter->ordinal << PID_SHIFT);
}

static uint64_t device_pid(const struct exporter *exporter, uint64_t device)
{
    return device +
           (exporter->ordinal ? (exporter->ordinal << PID_SHIFT) - DEVICES_PER_PROCESS : 0);
}

static uint64_t correlation_of(const struct exporter *exporter, uint64_t correlation)
{
    return correlation ? correlation + (exporter->ordinal << CORRELATION_SHIFT) : 0;
}

static void begin_event(struct exporter *exporter, const char *phase, const char *category,
                        const char *name, uint64_t pid, uint64_t tid, uint64_t time)
{
    struct json_writer *json = &exporter->json;
    json_begin_object(json, NULL);
    json_put_text(json, "ph", phase);
    if (category)
        json_put_text(json, "cat", category);
    json_put_text(json, "name", name);
    json_put_number(json, "pid", pid);
    json_put_number(json, "tid", tid);
    json_put_microseconds(json, "ts", (int64_t)(time - exporter->base_time));
}

static void begin_slice(struct exporter *exporter, const char *category, const char *name,
                        uint64_t pid, uint64_t tid, uint64_t start, uint64_t duration)
{
    begin_event(exporter, "X", category, name, pid, tid, start);
    json_put_microseconds(&exporter->json, "dur", (int64_t)duration);
    json_begin_object(&exporter->json, "args");
}

static void end_with_arguments(struct exporter *exporter)
{
    json_end_object(&exporter->json);
    json_end_object(&exporter->json);
}

static void put_flow(struct exporter *exporter, const char *phase, uint64_t pid, uint64_t tid,
                     uint64_t time, uint64_t correlation)
{
    begin_event(exporter, phase, "ac2g", "ac2g", pid, tid, time);
    json_put_number(&exporter->json, "id", correlation_of(exporter, correlation));
    if (text_equal(phase, "f"))
        json_put_text(&exporter->json, "bp", "e");
    json_end_object(&exporter->json);
}

static void put_row_name(struct exporter *exporter, const char *what, uint64_t pid, uint64_t tid,
                         const char *name)
{
    begin_event(exporter, "M", NULL, what, pid, tid, exporter->base_time);
    json_begin_object(&exporter->json, "args");
    json_put_text(&exporter->json, "name", name);
    end_with_arguments(exporter);
}

static const char *remember(struct exporter *exporter, const void *subject, const char *text)
{
    map_put_pointer(&exporter->texts, (uintptr_t)subject, text);
    return text;
}

/* Evaluates `describe` only the first time. */
#define TEXT_OF(exporter, subject, describe)                                       \
    (map_get(&(exporter)->texts, (uintptr_t)(subject))                             \
         ? (const char *)map_get_pointer(&(exporter)->texts, (uintptr_t)(subject)) \
         : remember(exporter, subject, describe))

static void put_attribution(struct exporter *exporter, const struct attribution *to)
{
    struct json_writer *json = &exporter->json;
    struct pool *pool = exporter->pool;
    if (to->operator_path) {
        json_put_text(
            json, "operator",
            TEXT_OF(exporter, to->operator_path, describe_operator(pool, to->operator_path)));
        json_put_text(json, "operator kind", operator_kind_name(to->operator_path->kind));
    }
    if (to->source)
        json_put_text(json, "source",
                      TEXT_OF(exporter, to->source, describe_source(pool, to->source, NULL)));
    if (to->cudnn) {
        json_put_text(json, "cudnn problem",
                      TEXT_OF(exporter, to->cudnn, describe_cudnn_problem(pool, to->cudnn)));
        json_put_text(json, "cudnn choice",
                      TEXT_OF(exporter, to->cudnn->plan, describe_cudnn_engine(pool, to->cudnn)));
    }
}

static void on_launch(void *self, const struct linked_call *linked)
{
    const struct call *call = &linked->call;
    if (call->correlation)
        put_flow(self, "s", host_pid(self), call->thread, call->start, call->correlation);
}

static void on_call(void *self, const struct linked_call *linked)
{
    struct exporter *exporter = self;
    struct json_writer *json = &exporter->json;
    const struct call *call = &linked->call;
    const char *category = call->kind == CALL_LIBRARY  ? "cuda_library"
                           : call->flags & CALL_DRIVER ? "cuda_driver"
                                                       : "cuda_runtime";
    begin_slice(exporter, category, call->api, host_pid(exporter), call->thread, call->start,
                call->end - call->start);
    if (call->correlation)
        json_put_number(json, "correlation", correlation_of(exporter, call->correlation));
    if (call->result)
        json_put_number(json, "result", call->result);
    if (call->unfinished)
        json_put_bool(json, "unfinished", true);
    if (linked->capture != CAPTURE_NONE)
        json_put_text(json, "capture state", capture_state_name(linked->capture));
    put_attribution(exporter, &linked->attribution);
    end_with_arguments(exporter);
    if (linked->submits)
        on_launch(exporter, linked);
}

static void put_dimensions(struct json_writer *json, const char *key, uint64_t packed)
{
    uint32_t dimensions[3];
    dimensions_unpack(packed, dimensions);
    json_begin_array(json, key);
    for (size_t i = 0; i < 3; i++)
        json_put_number(json, NULL, dimensions[i]);
    json_end_array(json);
}

static void put_op_arguments(struct exporter *exporter, const struct gpu_op *op)
{
    struct json_writer *json = &exporter->json;
    json_put_number(json, "device", op->device);
    json_put_number(json, "context", op->context);
    json_put_number(json, "stream", op->stream);
    json_put_number(json, "correlation", correlation_of(exporter, op->correlation));
    if (op->kind == GPU_KERNEL) {
        json_put_number(json, "registers per thread", op->registers);
        json_put_number(json, "shared memory", op->bytes);
        put_dimensions(json, "grid", op->grid);
        put_dimensions(json, "block", op->block);
    } else if (op->kind != GPU_GRAPH) {
        json_put_number(json, "bytes", op->bytes);
    }
    if (op->graph) {
        json_put_number(json, "graph id", op->graph);
        json_put_number(json, "graph node id", op->node);
    }
    if (!op->start)
        json_put_bool(json, "untimed", true);
}

static void on_gpu_op(void *self, const struct linked_op *linked)
{
    static const char *const categories[] = {[GPU_KERNEL] = "kernel",
                                             [GPU_COPY] = "gpu_memcpy",
                                             [GPU_FILL] = "gpu_memset",
                                             [GPU_GRAPH] = "kernel"};
    struct exporter *exporter = self;
    struct json_writer *json = &exporter->json;
    const struct gpu_op *op = linked->op;
    uint64_t pid = device_pid(exporter, op->device);
    uint64_t start = op->start        ? op->start
                     : linked->launch ? linked->launch->call.end
                                      : exporter->base_time;
    map_put(&exporter->streams, (uint64_t)op->device << 32 | op->stream, true);

    begin_slice(exporter, categories[op->kind],
                TEXT_OF(exporter, op->name, demangle(exporter->pool, op->name)), pid, op->stream,
                start, op->duration);
    put_op_arguments(exporter, op);
    if (linked->status == LINK_UNLINKED)
        json_put_text(json, "unlinked", unlinked_reason_name(linked->reason));
    if (linked->origin) {
        json_put_text(json, "capture api", linked->origin->call.api);
        json_put_number(json, "capture correlation",
                        correlation_of(exporter, linked->origin->call.correlation));
        json_put_number(json, "capture tid", linked->origin->call.thread);
    }
    put_attribution(exporter, &linked->attribution);
    end_with_arguments(exporter);
    if (linked->launch)
        put_flow(exporter, "f", pid, op->stream, start, op->correlation);
}

/* The details come from a file, so they are parsed and not just copied. */
static void put_details(struct json_writer *json, const struct span *span)
{
    json_t *details = json_loadb(span->details, span->details_size, 0, NULL), *value;
    const char *key;
    json_object_foreach(details, key, value) {
        char *text = json_dumps(value, JSON_ENCODE_ANY);
        if (text)
            json_put_raw(json, key, text);
        free(text);
    }
    json_decref(details);
}

static void put_span_arguments(struct json_writer *json, const struct span *span)
{
    if (span->framework_id)
        json_put_number(json, "Record function id", span->framework_id);
    if (span->sequence) {
        json_put_number(json, "Sequence number", SEQUENCE_NUMBER(span->sequence));
        /* torch.profiler writes zero for a forward operator. */
        json_put_number(json, "Fwd thread id",
                        span->range->kind == RANGE_BACKWARD ? SEQUENCE_THREAD(span->sequence) : 0);
    }
    if (span->details)
        put_details(json, span);
}

static void on_span(void *self, const struct span *span)
{
    bool is_operator = span->range->kind == RANGE_OPERATOR || span->range->kind == RANGE_BACKWARD;
    begin_slice(self, is_operator ? "cpu_op" : "user_annotation", span->range->name, host_pid(self),
                span->thread, span->start, span->end - span->start);
    put_span_arguments(&((struct exporter *)self)->json, span);
    end_with_arguments(self);
}

static void on_end_process(void *self, const struct process *process)
{
    struct exporter *exporter = self;
    struct pool *pool = exporter->pool;
    struct short_text label = process_label(process);
    put_row_name(exporter, "process_name", host_pid(exporter), 0, label.text);
    VEC_EACH(thread, &process->threads)
        put_row_name(exporter, "thread_name", host_pid(exporter), thread->thread,
                     pool_printf(pool, "thread %" PRIu64 " (%s)", thread->thread, thread->name));
    MAP_EACH(row, &exporter->streams) {
        uint32_t device = row->key >> 32, stream = (uint32_t)row->key;
        uint64_t pid = device_pid(exporter, device);
        put_row_name(exporter, "process_name", pid, 0,
                     pool_printf(pool, "%s, GPU %u", label.text, device));
        put_row_name(exporter, "thread_name", pid, stream, pool_printf(pool, "stream %u", stream));
    }
    map_finish(&exporter->streams);
}

static void put_preamble(struct exporter *exporter, const struct process *process)
{
    struct json_writer *json = &exporter->json;
    json_put_number(json, "schemaVersion", 1);
    json_begin_array(json, "deviceProperties");
    VEC_EACH(device, &process->devices) {
        json_begin_object(json, NULL);
        json_put_number(json, "id", device->index);
        json_put_text(json, "name", device->name);
        json_put_number(json, "totalGlobalMem", device->memory_bytes);
        json_put_number(json, "computeMajor", device->compute_major);
        json_put_number(json, "computeMinor", device->compute_minor);
        json_put_number(json, "numSms", device->multiprocessors);
        json_end_object(json);
    }
    json_end_array(json);
    /* HTA finds the rank by searching for this text, on one line and with the space. */
    json_put_raw(json, "distributedInfo",
                 pool_printf(exporter->pool, "{\"rank\": %" PRIu64 "}", process->rank));
    json_put_text(json, "displayTimeUnit", "ms");
    json_put_number(json, "baseTimeNanoseconds", exporter->base_time);
}

static bool write_file(struct trace *trace, struct linker *linker, struct process **processes,
                       size_t count, const char *path, struct error *error)
{
    struct output_file file;
    if (!output_file_open(&file, path, error))
        return false;
    /* Times count from a whole second before the run, so that they fit a double to the nanosecond.
     */
    struct exporter exporter = {
        {file.stream, 2}, &trace->pool, trace->run.start_time / 1000000000 * 1000000000};
    struct link_sink sink = {&exporter,           .call = on_call, .launch_discovered = on_launch,
                             .gpu_op = on_gpu_op, .span = on_span, .end_process = on_end_process};
    json_begin_object(&exporter.json, NULL);
    put_preamble(&exporter, processes[0]);
    json_begin_array(&exporter.json, "traceEvents");
    for (; exporter.ordinal < count; exporter.ordinal++) {
        exporter.process = processes[exporter.ordinal];
        linker_run(linker, processes[exporter.ordinal], &sink, 1);
    }
    json_end_array(&exporter.json);
    json_end_object(&exporter.json);
    map_finish(&exporter.texts);
    return output_file_commit(&file, error);
}

static bool write_folder(struct trace *trace, struct linker *linker, const char *folder,
                         struct error *error)
{
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return fail(error, "cannot create %s: %s", folder, strerror(errno));
    VEC_EACH(slot, &trace->processes) {
        const struct process *process = *slot;
        const char *rank =
            process->has_rank ? pool_printf(&trace->pool, "rank-%" PRIu64 "-", process->rank) : "";
        size_t place = slot - trace->processes.items;
        if (!write_file(trace, linker, slot, 1,
                        pool_printf(&trace->pool, "%s/%sprocess-%zu.json", folder, rank, place),
                        error))
            return false;
    }
    return true;
}

bool kineto_export(struct trace *trace, const char *path, struct error *error)
{
    struct stat status;
    bool is_folder =
        text_ends_with(path, "/") || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
    struct linker *linker = linker_create(trace);
    bool written = is_folder ? write_folder(trace, linker, path, error)
                             : write_file(trace, linker, trace->processes.items,
                                          trace->processes.count, path, error);
    linker_destroy(linker);
    return written;
}

#include "recorder/hooks/gpu_records.h"

#include <errno.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "recorder/hooks/cupti_library.h"
#include "recorder/thread.h"

enum {
    /* Small, because CUPTI withholds a whole buffer while one of its records is unfinished. */
    BUFFER_SIZE = 128 << 10,
    /* Less than this is the jitter of the measurement, and following it would bend durations. */
    CLOCK_TOLERANCE = 20 * MICROSECOND,
};

/* Never freed, so that the list can be walked at any time and tells ours from a guest's. */
struct buffer {
    struct buffer *next;
    _Atomic bool given;
    _Alignas(ACTIVITY_RECORD_ALIGNMENT) uint8_t bytes[BUFFER_SIZE];
};

static _Atomic(struct buffer *) buffers;

/* Sequentially consistent: these are read once per buffer. */
static _Atomic(CUpti_BuffersCallbackRequestFunc) guest_give;
static _Atomic(CUpti_BuffersCallbackCompleteFunc) guest_take;

/* Relaxed throughout: each stands alone and publishes nothing. */
static _Atomic uint64_t buffers_given, buffers_completed;
static _Atomic int64_t clock_offset;
static _Atomic enum join join;

/* The reading of one buffer. */
struct reading {
    struct thread *thread;
    uint64_t latest_credible_time;
    /* Kernels' names are long, and keep their addresses at least for as long as the buffer. */
    struct known_name {
        const char *text;
        uint32_t id;
    } names[64];
};

void gpu_records_divert(CUpti_BuffersCallbackRequestFunc give,
                        CUpti_BuffersCallbackCompleteFunc take)
{
    guest_take = take;
    guest_give = give;
}

void gpu_records_end_diversion(void)
{
    guest_give = NULL;
}

static struct buffer *first_buffer(void)
{
    /* Acquire: pairs with the insertion, for the links. */
    return atomic_load_explicit(&buffers, memory_order_acquire);
}

/* Runs on the launching thread, so it allocates only until enough buffers circulate. */
static struct buffer *claim_buffer(void)
{
    /* Acquire: the buffer's last reader has finished with it. The load only spares a write. */
    for (struct buffer *buffer = first_buffer(); buffer; buffer = buffer->next)
        if (!atomic_load_explicit(&buffer->given, memory_order_relaxed) &&
            !atomic_exchange_explicit(&buffer->given, true, memory_order_acquire))
            return buffer;
    struct buffer *buffer = memory_resize(NULL, sizeof *buffer);
    if (!buffer)
        return NULL;
    atomic_init(&buffer->given, true);
    buffer->next = first_buffer();
    /* Release: pairs with first_buffer. */
    while (!atomic_compare_exchange_weak_explicit(&buffers, &buffer->next, buffer,
                                                  memory_order_release, memory_order_relaxed)) {
    }
    return buffer;
}

void CUPTIAPI gpu_records_give_buffer(uint8_t **bytes, size_t *size, size_t *max_records)
{
    CUpti_BuffersCallbackRequestFunc give = guest_give;
    if (give) {
        give(bytes, size, max_records);
        return;
    }
    int saved_errno = errno;
    struct buffer *buffer = claim_buffer();
    *bytes = buffer ? buffer->bytes : NULL;
    *size = buffer ? BUFFER_SIZE : 0;
    *max_records = 0;
    atomic_fetch_add_explicit(&buffers_given, buffer != NULL, memory_order_relaxed);
    errno = saved_errno;
}

/* Work that seems to end in the future was stamped while the wall clock was being stepped. */
static void set_times(const struct reading *reading, struct gpu_op_record *op, uint64_t start,
                      uint64_t end)
{
    uint64_t offset = (uint64_t)atomic_load_explicit(&clock_offset, memory_order_relaxed);
    if (start && end >= start && end + offset <= reading->latest_credible_time) {
        op->start = start + offset;
        op->duration = end - start;
    }
}

/* These fields have the same names in every kind of record, at different offsets. */
#define READ_COMMON_FIELDS(op, record)                          \
    do {                                                        \
        set_times(reading, op, (record)->start, (record)->end); \
        (op)->correlation = (record)->correlationId;            \
        (op)->device = (record)->deviceId;                      \
        (op)->context = (record)->contextId;                    \
        (op)->stream = (record)->streamId;                      \
        (op)->graph = (record)->graphId;                        \
    } while (0)

static uint32_t kernel_name(struct reading *reading, const char *text)
{
    struct known_name *known =
        &reading->names[hash_pair(0, 0, (uintptr_t)text) % COUNT_OF(reading->names)];
    if (text && (known->text != text || !known->id))
        *known = (struct known_name){text, thread_name(reading->thread, text, strlen(text))};
    return text ? known->id : 0;
}

/* Later versions of each struct only append, so the oldest one that CUDA 12 uses reads them all. */
static void read_kernel(struct reading *reading, const CUpti_ActivityKernel9 *kernel,
                        struct gpu_op_record *op)
{
    READ_COMMON_FIELDS(op, kernel);
    op->kind = GPU_KERNEL;
    op->name = kernel_name(reading, kernel->name);
    op->node = kernel->graphNodeId;
    op->bytes = (uint64_t)kernel->staticSharedMemory + (uint64_t)kernel->dynamicSharedMemory;
    op->grid = dimensions_pack(kernel->gridX, kernel->gridY, kernel->gridZ);
    op->block = dimensions_pack(kernel->blockX, kernel->blockY, kernel->blockZ);
    op->registers = kernel->registersPerThread;
}

static const char *name_or_unknown(const char *const *names, size_t count, size_t index)
{
    return index < count ? names[index] : "Unknown";
}

/* Copies and fills are named as torch.profiler names them. */
static const char *memory_name(size_t kind)
{
    static const char *const names[] = {"Unknown", "Pageable", "Pinned",        "Device",
                                        "Array",   "Managed",  "Device Static", "Managed Static"};
    return name_or_unknown(names, COUNT_OF(names), kind);
}

static uint32_t copy_name(struct thread *thread, uint8_t direction, uint8_t from, uint8_t to)
{
    static const char *const directions[] = {"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                             "AtoD",    "DtoA", "DtoD", "HtoH", "PtoP"};
    char name[64];
    char *end = stpcpy(stpcpy(name, "Memcpy "),
                       name_or_unknown(directions, COUNT_OF(directions), direction));
    end = stpcpy(stpcpy(end, " ("), memory_name(from));
    end = stpcpy(stpcpy(stpcpy(end, " -> "), memory_name(to)), ")");
    return thread_name(thread, name, end - name);
}

#define READ_COPY(op, copy)                                                                 \
    do {                                                                                    \
        READ_COMMON_FIELDS(op, copy);                                                       \
        (op)->kind = GPU_COPY;                                                              \
        (op)->name =                                                                        \
            copy_name(reading->thread, (copy)->copyKind, (copy)->srcKind, (copy)->dstKind); \
        (op)->node = (copy)->graphNodeId;                                                   \
        (op)->bytes = (copy)->bytes;                                                        \
    } while (0)

static void read_fill(struct reading *reading, const CUpti_ActivityMemset4 *fill,
                      struct gpu_op_record *op)
{
    char name[32];
    const char *end = stpcpy(stpcpy(stpcpy(name, "Memset ("), memory_name(fill->memoryKind)), ")");
    READ_COMMON_FIELDS(op, fill);
    op->kind = GPU_FILL;
    op->name = thread_name(reading->thread, name, end - name);
    op->node = fill->graphNodeId;
    op->bytes = fill->bytes;
}

/* The driver launched a kernel outside any public call, so no callback saw it. */
static void send_internal_launch(struct reading *reading, const CUpti_ActivityAPI *launch)
{
    struct gpu_op_record times = {0};
    set_times(reading, &times, launch->start, launch->end);
    struct call_record call = {
        .end = times.start + times.duration,
        .duration = times.duration,
        .api = thread_constant_name(reading->thread, "(internal launch)"),
        .kind = CALL_KERNEL,
        .flags = CALL_DRIVER,
        .correlation = launch->correlationId,
    };
    thread_send(reading->thread, &RECORD_OF(RECORD_CALL, call, NULL, 0));
}

static void read_record(struct reading *reading, const CUpti_Activity *record,
                        struct gpu_op_record *op)
{
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        read_kernel(reading, (const void *)record, op);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        READ_COPY(op, (const CUpti_ActivityMemcpy5 *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        READ_COPY(op, (const CUpti_ActivityMemcpyPtoP4 *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        read_fill(reading, (const void *)record, op);
        break;
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
        READ_COMMON_FIELDS(op, (const CUpti_ActivityGraphTrace *)record);
        op->kind = GPU_GRAPH;
        op->name = thread_constant_name(reading->thread, "Graph replay");
        break;
    case CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API:
        send_internal_launch(reading, (const void *)record);
        break;
    default:
        break;
    }
}

static void send_records(struct thread *thread, uint8_t *buffer, size_t used)
{
    CUpti_Activity *record = NULL;
    /* One time will do for all, since whatever they depend on came before the buffer did. */
    uint64_t now = clock_now();
    struct reading reading = {thread, now + SECOND};
    while (cupti.ActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
        struct gpu_op_record op = {0};
        read_record(&reading, record, &op);
        if (!op.kind)
            continue;
        if (gpu_records_join() == JOIN_UNPROVEN)
            atomic_store_explicit(&join, op.correlation ? JOIN_WORKS : JOIN_BROKEN,
                                  memory_order_relaxed);
        channel_send(thread->channel, now, &RECORD_OF(RECORD_GPU_OP, op, NULL, 0));
    }
}

void CUPTIAPI gpu_records_take_buffer(CUcontext context, uint32_t stream, uint8_t *bytes,
                                      size_t size, size_t used)
{
    struct buffer *buffer = first_buffer();
    while (buffer && buffer->bytes != bytes)
        buffer = buffer->next;
    if (!buffer) {
        CUpti_BuffersCallbackCompleteFunc take = guest_take;
        if (take)
            take(context, stream, bytes, size, used);
        return;
    }
    int saved_errno = errno;
    struct thread *thread = used ? thread_current() : NULL;
    if (thread)
        send_records(thread, bytes, used);
    /* Release: pairs with claim_buffer. */
    atomic_store_explicit(&buffer->given, false, memory_order_release);
    atomic_fetch_add_explicit(&buffers_completed, 1, memory_order_relaxed);
    errno = saved_errno;
}

struct buffer_counts gpu_records_buffer_counts(void)
{
    return (struct buffer_counts){atomic_load_explicit(&buffers_given, memory_order_relaxed),
                                  atomic_load_explicit(&buffers_completed, memory_order_relaxed)};
}

enum join gpu_records_join(void)
{
    return atomic_load_explicit(&join, memory_order_relaxed);
}

void gpu_records_calibrate(int64_t offset)
{
    if (llabs(offset - atomic_load_explicit(&clock_offset, memory_order_relaxed)) > CLOCK_TOLERANCE)
        atomic_store_explicit(&clock_offset, offset, memory_order_relaxed);
}

void gpu_records_count_lost(uint64_t count)
{
    struct thread *thread = count ? thread_current() : NULL;
    struct loss_record loss = {clock_now(), LOSS_CUPTI, count};
    if (thread)
        thread_send(thread, &RECORD_OF(RECORD_LOSS, loss, NULL, 0));
}

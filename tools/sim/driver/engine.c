/* Schedules jobs. Whichever thread holds the driver's lock moves the GPU up to the present; a
 * background thread does so when nobody else does, and runs the host functions. */
#include "engine.h"

#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "memory.h"

#define NEVER UINT64_MAX
#define TICK_NS 1000000
#define POLL_NS 100000
#define SPIN_NS 60000
#define IDLE_TICKS_BEFORE_SLEEP 200

static struct sim_list busy_queues;
static struct job *spare_jobs;
static uint64_t next_completion;
static uint64_t realtime_offset, first_coarse_offset;
static uint64_t random_state;

static struct {
    sem_t alarm;
    bool started;
    bool sleeping;
    bool used;
} background;

void engine_init(void)
{
    realtime_offset = sim_realtime() - sim_now() + sim_switch_number(SIMGPU_CLOCK_SKEW_NS);
    first_coarse_offset = sim_coarse_realtime_offset();
    random_state = sim_switch_number(SIMGPU_SEED);
    sem_init(&background.alarm, 0, 0);
}

/* CUPTI's times follow the wall clock when that is stepped. */
static int64_t wall_clock_step(void)
{
    enum {
        SMALLEST_STEP = 500 * 1000 * 1000
    };
    int64_t step = sim_coarse_realtime_offset() - first_coarse_offset;
    return llabs(step) < SMALLEST_STEP ? 0 : step;
}

uint64_t simgpu_to_realtime(uint64_t time)
{
    return time + realtime_offset + wall_clock_step();
}

struct milestone *milestone_retain(struct milestone *milestone)
{
    if (milestone)
        milestone->references++;
    return milestone;
}

void milestone_release(struct milestone *milestone)
{
    if (milestone && !--milestone->references)
        free(milestone);
}

struct queue *queue_create(CUcontext context, bool blocking)
{
    /* On real devices the first stream that an application sees is number 7. */
    static uint32_t next_id = 7;
    struct queue *queue = sim_alloc(sizeof *queue);
    *queue = (struct queue){.context = context, .stream_id = next_id++, .blocking = blocking};
    return queue;
}

void queue_destroy(struct queue *queue)
{
    if (queue->first)
        queue->abandoned = true;
    else
        free(queue);
}

const struct sim_list *engine_busy_queues(void)
{
    return &busy_queues;
}

static uint64_t start_of(const struct queue *queue)
{
    return MAX(queue->first->earliest_start, queue->free_since);
}

static bool is_held(const struct task *task)
{
    if (task->kind == TASK_WAIT_VALUE)
        return !awaited_value_is_there(task);
    if (task->kind != TASK_KERNEL)
        return false;
    return task->kernel.fate == KERNEL_HANGS ||
           (task->kernel.is_open && !task->kernel.is_open(task->kernel.gate_argument));
}

/* When the first job ends, or NEVER if that is not known yet. */
static uint64_t end_of(const struct queue *queue, uint64_t now)
{
    struct job *job = queue->first;
    const struct task *task = &job->task;
    uint64_t end = start_of(queue) + task->duration;
    if (task->kind == TASK_HOST && job->host_call_started)
        return job->host_call_end;
    if (queue->context->fault)
        return now;
    if (end > now)
        return end;
    if (task->kind == TASK_HOST)
        return NEVER;
    if (task->kind == TASK_AWAIT)
        return task->milestone->reached ? MAX(end, task->milestone->time) : NEVER;
    if (!job->let_go && is_held(task)) {
        job->was_held = true;
        return NEVER;
    }
    job->let_go = true;
    return job->was_held ? now : end;
}

/* Returns false if the task faults. */
static bool perform(const struct task *task)
{
    switch (task->kind) {
    case TASK_KERNEL:
        return task->kernel.fate != KERNEL_FAULTS;
    case TASK_COPY:
        return copy_perform(task);
    case TASK_FILL:
        return fill_perform(task);
    case TASK_WRITE_VALUE:
        memcpy(task->word.address, &task->word.value, task->word.bytes);
        return true;
    case TASK_FREE:
        memory_free(task->allocation);
        return true;
    default:
        return true;
    }
}

static void release_task(const struct task *task, uint64_t end)
{
    if (task->kind == TASK_REACH) {
        task->milestone->reached = true;
        task->milestone->time = end;
    }
    if (task->kind == TASK_REACH || task->kind == TASK_AWAIT)
        milestone_release(task->milestone);
    if (task->kind == TASK_COPY)
        free(task->transfer.staged);
}

static void complete_first(struct queue *queue, uint64_t end)
{
    struct job *job = queue->first;
    uint64_t start = job->task.kind == TASK_GRAPH_END ? queue->graph_start : start_of(queue);
    if (job->task.kind == TASK_GRAPH_START)
        queue->graph_start = start;

    bool runs = !queue->context->fault;
    if (runs && !perform(&job->task)) {
        queue->context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
        if (current_tracer())
            current_tracer()->faulted();
    }
    if (runs && job->task.kind <= TASK_FILL)
        ledger_add(queue, job, start, end);
    if (job->ticket.issued)
        current_tracer()->completed(job->ticket, runs ? start : 0, runs ? end : 0);
    release_task(&job->task, end);

    queue->free_since = end;
    queue->first = job->next;
    queue->length--;
    job->next = spare_jobs;
    spare_jobs = job;
}

/* Completes jobs in the order of their ends, so that streams see each other's writes in time. */
static void advance_to(uint64_t now)
{
    for (;;) {
        struct queue *earliest = NULL;
        next_completion = NEVER;
        for (size_t i = 0; i < busy_queues.count; i++) {
            uint64_t end = end_of(busy_queues.items[i], now);
            if (end < next_completion) {
                next_completion = end;
                earliest = busy_queues.items[i];
            }
        }
        if (!earliest || next_completion > now)
            return;
        complete_first(earliest, next_completion);
        if (!earliest->first) {
            sim_list_remove(&busy_queues, earliest);
            if (earliest->abandoned)
                free(earliest);
        }
    }
}

void engine_advance(void)
{
    advance_to(sim_now());
}

void simgpu_advance(void)
{
    if (!driver_is_ready())
        return;
    driver_lock();
    engine_advance();
    driver_unlock();
}

static struct job *find_due_host_call(void)
{
    for (size_t i = 0; i < busy_queues.count; i++) {
        const struct queue *queue = busy_queues.items[i];
        if (queue->first->task.kind == TASK_HOST && start_of(queue) <= sim_now())
            return queue->first;
    }
    return NULL;
}

static void run_host_call(struct job *job)
{
    job->host_call_started = true;
    job->host_call_end = NEVER;
    driver_unlock();
    job->task.host.function(job->task.host.data);
    driver_lock();
    job->host_call_end = sim_now();
}

static void pause_unlocked(long nanoseconds)
{
    driver_unlock();
    if (nanoseconds > SPIN_NS)
        nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
    else
        sched_yield();
    driver_lock();
}

/* It ticks on for a while after the last job, so that steady launching needs no wake-up call. */
static void *run_background(void *unused)
{
    forbid_calls_on_this_thread();
    driver_lock();
    for (int idle_ticks = 0;;) {
        engine_advance();
        struct job *host_call = find_due_host_call();
        if (host_call) {
            run_host_call(host_call);
            continue;
        }
        ledger_flush();
        idle_ticks = background.used || busy_queues.count ? 0 : idle_ticks + 1;
        background.used = false;
        if (idle_ticks < IDLE_TICKS_BEFORE_SLEEP) {
            pause_unlocked(TICK_NS);
            continue;
        }
        background.sleeping = true;
        driver_unlock();
        sem_wait(&background.alarm);
        driver_lock();
    }
    return NULL;
}

static void wake_background(void)
{
    if (!background.started)
        sim_start_thread("simgpu", run_background);
    if (background.sleeping)
        sem_post(&background.alarm);
    background.started = background.used = true;
    background.sleeping = false;
}

static uint64_t with_jitter(uint64_t duration)
{
    uint64_t spread = duration * sim_switch_number(SIMGPU_JITTER_PERCENT) / 100;
    return spread ? duration - spread + sim_random(&random_state) % (2 * spread + 1) : duration;
}

static struct sim_ticket tell_tracer(const struct queue *queue, const struct job *job)
{
    const struct sim_tracer *tracer = current_tracer();
    if (!tracer || job->task.kind > TASK_GRAPH_END)
        return (struct sim_ticket){0};
    return tracer->submitted(&(struct sim_operation){
        .kind = (enum sim_operation_kind)job->task.kind,
        .work = &job->task.work,
        .device = queue->context->device,
        .context_id = queue->context->id,
        .stream_id = queue->stream_id,
        .correlation = job->caller.correlation,
        .graph_id = job->replay.graph_id,
        .node_id = job->replay.node_id,
    });
}

void engine_enqueue(struct queue *queue, const struct task *task, const struct replay *replay)
{
    struct job *job = spare_jobs ? spare_jobs : sim_alloc(sizeof *job);
    spare_jobs = job->next;
    *job = (struct job){.task = *task, .caller = current_caller()};
    job->task.duration = with_jitter(task->duration);
    job->earliest_start = sim_now() + sim_switch_number(SIMGPU_LAG_NS);
    if (replay)
        job->replay = *replay;
    job->ticket = tell_tracer(queue, job);

    if (queue->first) {
        queue->last->next = job;
    } else {
        queue->first = job;
        sim_list_add(&busy_queues, queue);
    }
    queue->last = job;
    queue->length++;
    wake_background();
}

struct milestone *engine_mark(struct queue *queue)
{
    struct milestone *milestone = sim_alloc(sizeof *milestone);
    milestone->references = 2;
    engine_enqueue(queue, &(struct task){TASK_REACH, .milestone = milestone}, NULL);
    return milestone;
}

void engine_enqueue_wait(struct queue *queue, struct milestone *milestone)
{
    if (milestone && !milestone->reached)
        engine_enqueue(queue, &(struct task){TASK_AWAIT, .milestone = milestone_retain(milestone)},
                       NULL);
}

static void wait_a_moment(void)
{
    uint64_t now = sim_now();
    uint64_t remaining = next_completion == NEVER ? POLL_NS : MAX(next_completion, now) - now;
    pause_unlocked(MIN(remaining, TICK_NS));
    engine_advance();
}

void engine_wait_for(struct milestone *milestone)
{
    engine_advance();
    while (milestone && !milestone->reached)
        wait_a_moment();
    milestone_release(milestone);
    /* The program may leave by _exit next. */
    ledger_flush();
}

void engine_wait_for_room(const struct queue *queue)
{
    engine_advance();
    while (queue->length >= (size_t)sim_switch_number(SIMGPU_QUEUE_DEPTH))
        wait_a_moment();
}

CUresult engine_wait_for_queue(struct queue *queue)
{
    CUcontext context = queue->context;
    engine_wait_for(queue->first ? engine_mark(queue) : NULL);
    return context->fault;
}

CUresult engine_wait_for_context(CUcontext context)
{
    struct sim_list ends = {0};
    for (size_t i = 0; i < busy_queues.count; i++) {
        struct queue *queue = busy_queues.items[i];
        if (queue->context == context)
            sim_list_add(&ends, engine_mark(queue));
    }
    for (size_t i = 0; i < ends.count; i++)
        engine_wait_for(ends.items[i]);
    sim_list_finish(&ends);
    ledger_flush();
    return context->fault;
}

void simgpu_synchronize(void)
{
    driver_lock();
    while (busy_queues.count)
        wait_a_moment();
    driver_unlock();
}

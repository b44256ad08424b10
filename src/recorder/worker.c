#include "recorder/worker.h"

#include <errno.h>
#include <signal.h>

#include "recorder/clock.h"

static void raise_flag(struct worker *worker, bool *flag)
{
    pthread_mutex_lock(&worker->lock);
    *flag = true;
    if (worker->started)
        pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;
    pthread_setname_np(pthread_self(), worker->name);
    worker->run();
    raise_flag(worker, &worker->finished);
    return NULL;
}

bool worker_start(struct worker *worker)
{
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->changed, &steady);
    pthread_condattr_destroy(&steady);

    /* The thread inherits the mask, so it is never open to a signal, even for a moment. */
    sigset_t all, original;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &original);
    pthread_mutex_lock(&worker->lock);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, worker_main, worker);
    worker->started = error == 0;
    pthread_mutex_unlock(&worker->lock);
    pthread_sigmask(SIG_SETMASK, &original, NULL);

    if (error)
        errno = error;
    else
        pthread_detach(thread);
    return error == 0;
}

bool worker_sleep(struct worker *worker, uint64_t nanoseconds)
{
    struct timespec deadline = clock_deadline(CLOCK_MONOTONIC, nanoseconds);
    pthread_mutex_lock(&worker->lock);
    for (int error = 0; nanoseconds && !error && !worker->woken && !worker->stopping;)
        error = pthread_cond_timedwait(&worker->changed, &worker->lock, &deadline);
    worker->woken = false;
    bool carry_on = !worker->stopping;
    pthread_mutex_unlock(&worker->lock);
    return carry_on;
}

void worker_wake(struct worker *worker)
{
    raise_flag(worker, &worker->woken);
}

bool worker_stop(struct worker *worker, uint64_t nanoseconds)
{
    struct timespec deadline = clock_deadline(CLOCK_MONOTONIC, nanoseconds);
    raise_flag(worker, &worker->stopping);
    pthread_mutex_lock(&worker->lock);
    for (int error = 0; !error && worker->started && !worker->finished;)
        error = pthread_cond_timedwait(&worker->changed, &worker->lock, &deadline);
    bool stopped = !worker->started || worker->finished;
    pthread_mutex_unlock(&worker->lock);
    return stopped;
}

/* One thread's way into a pool that several threads intern in. It locks only for what is new to
 * this thread. */
#pragma once

#include <pthread.h>

#include "base/pool.h"

/* Zero it, and set the pool and the lock that all of the pool's users take. */
struct shared_pool {
    struct pool *pool;
    pthread_mutex_t *lock;
    struct map seen; /* by hash */
};

/* As pool_intern and pool_text. */
const void *shared_pool_intern(struct shared_pool *shared, const void *data, size_t size);
const char *shared_pool_text(struct shared_pool *shared, const char *text);
/* The pool and its contents stay. */
void shared_pool_finish(struct shared_pool *shared);

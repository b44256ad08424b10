#include "recorder/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"

_Thread_local struct thread_slot thread_slot;

static pthread_key_t exit_key;

static void on_thread_exit(void *state)
{
    struct thread *thread = state;
    thread_slot.thread = NULL;
    if (recorder_is_recording())
        channel_release(thread->channel);
}

bool threads_init(void)
{
    return pthread_key_create(&exit_key, on_thread_exit) == 0;
}

static void announce(struct thread *thread)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    struct thread_record record = {thread->id};
    thread_send(thread, &RECORD_OF(RECORD_THREAD, record, name, strnlen(name, sizeof name)));
}

/* The caches come with the channel, so short-lived threads do not define everything again. */
static struct thread *attach(void)
{
    struct channel *channel = channel_claim();
    if (!channel)
        return NULL;
    if (!channel->owner_state)
        channel->owner_state = memory_zeroed(sizeof(struct thread));
    struct thread *thread = channel->owner_state;
    if (!thread || pthread_setspecific(exit_key, thread) != 0) {
        channel_release(channel);
        return NULL;
    }
    thread->channel = channel;
    thread->id = (uint64_t)syscall(SYS_gettid);
    thread->calls = (struct open_calls){0};
    context_attach(&thread->context);
    announce(thread);
    return thread;
}

struct thread *thread_prepare(void)
{
    int saved_errno = errno;
    if (!thread_slot.thread)
        thread_slot.thread = attach();
    struct thread *thread = thread_slot.thread;
    uint32_t epoch = epoch_current();
    if (thread && thread->epoch != epoch) {
        thread->epoch = epoch;
        map_finish(&thread->known_ids);
        context_forget_definitions(&thread->context);
    }
    errno = saved_errno;
    return thread;
}

uint32_t thread_define(struct thread *thread, uint64_t *id_field, const struct record *record)
{
    *id_field = definition_new_id();
    return thread_send(thread, record) ? (uint32_t)*id_field : 0;
}

uint32_t thread_intern(struct thread *thread, uint64_t *id_field, const struct record *record)
{
    uint64_t key = hash_mix(hash_bytes(record->blob, record->blob_size), record->type);
    for (size_t i = 1; i < record->field_count; i++)
        key = hash_mix(key, record->fields[i]);
    uint32_t id = (uint32_t)map_get(&thread->known_ids, key);
    if (!id) {
        id = thread_define(thread, id_field, record);
        map_put(&thread->known_ids, key, id);
    }
    return id;
}

uint32_t thread_name(struct thread *thread, const char *text, size_t length)
{
    struct name_record name = {0};
    size_t kept = length < RECORD_MAX_BLOB ? length : RECORD_MAX_BLOB;
    return thread_intern(thread, &name.id, &RECORD_OF(RECORD_NAME, name, text, kept));
}

/* Unloading a module frees the address for other text. A sum tells that for less than a hash. */
uint32_t thread_resident_name(struct thread *thread, const char *text)
{
    size_t length = strlen(text), done = 0;
    uint64_t sum = length, word;
    for (; done + sizeof word <= length; done += sizeof word) {
        memcpy(&word, text + done, sizeof word);
        sum = (sum << 7 | sum >> 57) + word;
    }
    for (; done < length; done++)
        sum = (sum << 7 | sum >> 57) + (unsigned char)text[done];

    uint64_t key = hash_mix(hash_mix(0, sum), (uintptr_t)text);
    uint32_t id = (uint32_t)map_get(&thread->known_ids, key);
    if (!id) {
        id = thread_name(thread, text, length);
        map_put(&thread->known_ids, key, id);
    }
    return id;
}

uint32_t thread_remember_constant_name(struct thread *thread, const char *text)
{
    uint32_t id = thread_name(thread, text, strlen(text));
    map_put(&thread->known_ids, (uintptr_t)text, id);
    return id;
}

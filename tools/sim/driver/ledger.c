/* The simulator's own account of what it ran: SIMGPU_LEDGER/<pid>.jsonl. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine.h"

/* Lines gather in memory, and the file is open only while they are written, because a program
 * under test may close or reuse every descriptor. */
static FILE *pending;
static char *pending_text;
static size_t pending_bytes;
static bool exiting;

static void put_string(const char *text)
{
    if (!text) {
        fputs("null", pending);
        return;
    }
    fputc('"', pending);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ')
            fprintf(pending, "\\u%04x", *text);
        else
            fputc_unlocked(*text, pending);
    }
    fputc('"', pending);
}

static void put_caller(const struct caller *caller)
{
    fprintf(pending, "\"correlation\":%" PRIu32 ",\"api\":\"%s\",\"tid\":%d", caller->correlation,
            caller->api, caller->tid);
}

void ledger_add(const struct queue *queue, const struct job *job, uint64_t start, uint64_t end)
{
    static const char *const kinds[] = {
        [TASK_KERNEL] = "kernel", [TASK_COPY] = "memcpy", [TASK_FILL] = "memset"};
    if (!*sim_switch_text(SIMGPU_LEDGER))
        return;
    if (!pending && !(pending = open_memstream(&pending_text, &pending_bytes)))
        sim_fail("out of memory");

    const struct task *task = &job->task;
    fprintf(pending, "{\"kind\":\"%s\",\"name\":", kinds[task->kind]);
    put_string(task->work.name ? task->work.name : "");
    fprintf(pending,
            ",\"bytes\":%" PRIu64 ",\"device\":%d,\"stream\":%" PRIu32 ",\"start_ns\":%" PRIu64
            ",\"duration_ns\":%" PRIu64 ",",
            task->work.bytes, queue->context->device, queue->stream_id, simgpu_to_realtime(start),
            end - start);
    put_caller(&job->caller);
    fprintf(pending, ",\"graph_node\":%" PRIu64 ",\"capture\":", job->replay.node_id);
    if (job->replay.node_id) {
        fputc('{', pending);
        put_caller(&job->replay.captured_by);
        fputc('}', pending);
    } else {
        put_string(NULL);
    }
    fputs(",\"origin\":", pending);
    put_string(task->origin);
    fputs("}\n", pending);
    if (exiting)
        ledger_flush();
}

static void append_to_file(const char *text, size_t bytes)
{
    const char *folder = sim_switch_text(SIMGPU_LEDGER);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d.jsonl", folder, getpid());
    mkdir(folder, 0777);
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0 || write(file, text, bytes) != (ssize_t)bytes)
        sim_fail("cannot write the ledger %s: %s", path, strerror(errno));
    close(file);
}

void ledger_flush(void)
{
    if (!pending)
        return;
    int saved_errno = errno;
    fclose(pending);
    pending = NULL;
    append_to_file(pending_text, pending_bytes);
    free(pending_text);
    errno = saved_errno;
}

/* Exit handlers that run after this one may still complete work. */
__attribute__((destructor)) static void flush_at_exit(void)
{
    if (!driver_is_ready())
        return;
    driver_lock();
    engine_advance();
    ledger_flush();
    exiting = true;
    driver_unlock();
}

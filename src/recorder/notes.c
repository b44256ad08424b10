#include "recorder/notes.h"

#include <pthread.h>
#include <stdarg.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "recorder/clock.h"

enum {
    MAX_NOTES = 64,
    LINE_SIZE = 640
};

/* Notes bypass the rings, since a missing or full ring is one of the things they report. */
static struct {
    pthread_mutex_t lock;
    size_t count, taken;
    struct kept_note {
        struct note_record record;
        char text[LINE_SIZE];
    } items[MAX_NOTES];
} notes = {PTHREAD_MUTEX_INITIALIZER};

/* One write, so that ranks do not interleave, and no stdio, whose buffers are the job's. */
static void print_line(const char *text)
{
    char line[LINE_SIZE + 16];
    int length = snprintf(line, sizeof line, "cutrail: %s\n", text);
    for (int i = 0; i < length - 1; i++)
        if ((unsigned char)line[i] < ' ')
            line[i] = '?';
    file_write(STDERR_FILENO, line, length);
}

/* False if the text was noted before. */
static bool keep(enum note_topic topic, const char *text)
{
    pthread_mutex_lock(&notes.lock);
    bool fresh = notes.count < MAX_NOTES;
    for (size_t i = 0; i < notes.count && fresh; i++)
        fresh = !text_equal(notes.items[i].text, text);
    if (fresh) {
        struct kept_note *kept = &notes.items[notes.count++];
        kept->record = (struct note_record){clock_now(), topic};
        text_copy(kept->text, sizeof kept->text, text);
    }
    pthread_mutex_unlock(&notes.lock);
    return fresh;
}

#define FORMAT_ARGUMENTS(text, format)               \
    char text[LINE_SIZE];                            \
    va_list arguments;                               \
    va_start(arguments, format);                     \
    vsnprintf(text, sizeof text, format, arguments); \
    va_end(arguments)

void say(const char *format, ...)
{
    FORMAT_ARGUMENTS(text, format);
    print_line(text);
}

void note(enum note_topic topic, const char *format, ...)
{
    FORMAT_ARGUMENTS(text, format);
    keep(topic, text);
}

void warn(enum note_topic topic, const char *format, ...)
{
    FORMAT_ARGUMENTS(text, format);
    if (keep(topic, text))
        print_line(text);
}

void notes_take(void (*add)(void *context, const struct record *record), void *context)
{
    pthread_mutex_lock(&notes.lock);
    size_t first = notes.taken, end = notes.taken = notes.count;
    pthread_mutex_unlock(&notes.lock);
    for (struct kept_note *kept = notes.items + first; kept < notes.items + end; kept++)
        add(context, &RECORD_OF(RECORD_NOTE, kept->record, kept->text, strlen(kept->text)));
}

#include "cli/doctor/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    MAX_OUTPUT = 1 << 16,
    POLLS_PER_SECOND = 100
};

static int start(const char *const *command, int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    int cause = posix_spawnp(child, command[0], &actions, NULL, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

static const char *await(struct pool *pool, pid_t child, unsigned seconds)
{
    int status = 0;
    for (unsigned polls = 0; waitpid(child, &status, WNOHANG) == 0; polls++) {
        if (polls == seconds * POLLS_PER_SECOND) {
            /* It is not waited for, since a process inside the driver may not die. */
            kill(child, SIGKILL);
            return pool_printf(pool, "did not end within %u s", seconds);
        }
        nanosleep(&(struct timespec){0, 1000000000 / POLLS_PER_SECOND}, NULL);
    }
    if (WIFSIGNALED(status))
        return pool_printf(pool, "was killed (%s)", strsignal(WTERMSIG(status)));
    return status ? pool_printf(pool, "exited with status %d", WEXITSTATUS(status)) : NULL;
}

struct outcome subprocess_run(struct pool *pool, const char *const *command, unsigned seconds)
{
    signal(SIGCHLD, SIG_DFL);
    FILE *log = tmpfile();
    pid_t child;
    int cause = log ? start(command, fileno(log), &child) : errno;
    char *output = pool_allocate(pool, MAX_OUTPUT + 1);
    struct outcome outcome = {output};
    if (log && !cause) {
        outcome.trouble = await(pool, child, seconds);
        file_read_at(fileno(log), output, MAX_OUTPUT, 0);
    } else {
        outcome.trouble = pool_printf(pool, "could not be started (%s)", strerror(cause));
    }
    if (log)
        fclose(log);
    return outcome;
}

const char *outcome_value(struct pool *pool, const struct outcome *outcome, const char *key)
{
    for (const char *line = outcome->output; *line;) {
        size_t length = strcspn(line, "\n"), skipped = strlen(key) + 1;
        if (text_starts_with(line, key) && line[skipped - 1] == '=')
            return pool_intern(pool, line + skipped, length - skipped);
        line += length + (line[length] != '\0');
    }
    return NULL;
}

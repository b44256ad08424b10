#include "cli/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static const int passed_on[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                SIGUSR2, SIGALRM, SIGXCPU, SIGABRT, SIGWINCH};

/* A close-on-exec pipe tells a failed exec from a job that exits with 127. */
static pid_t start(char **command, const sigset_t *mask, const struct sigaction *on_child)
{
    int failure[2], cause = 0;
    if (pipe2(failure, O_CLOEXEC) != 0)
        return -1;
    pid_t child = fork();
    if (child == 0) {
        /* SIGKILL cannot be passed on, and a job that outlived it would keep its GPU. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigaction(SIGCHLD, on_child, NULL);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(command[0], command);
        cause = errno;
        file_write(failure[1], &cause, sizeof cause);
        _exit(EXIT_FAILURE);
    }
    cause = child < 0 ? errno : 0;
    close(failure[1]);
    if (child > 0 && read(failure[0], &cause, sizeof cause) > 0)
        waitpid(child, NULL, 0);
    close(failure[0]);
    errno = cause;
    return cause ? -1 : child;
}

int child_run(char **command)
{
    sigset_t awaited, original;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        sigaddset(&awaited, passed_on[i]);
    sigprocmask(SIG_BLOCK, &awaited, &original);
    /* If SIGCHLD were ignored, the child's status would be thrown away. */
    struct sigaction on_child;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);

    pid_t child = start(command, &original, &on_child);
    int cause = errno, status = -1;
    while (child > 0 && waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t signal;
        if (sigwaitinfo(&awaited, &signal) < 0 || signal.si_signo == SIGCHLD)
            continue;
        /* The terminal signals the whole group, so the child has had that one already. */
        bool from_terminal = signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP;
        if (!from_terminal && signal.si_pid != child)
            kill(child, signal.si_signo);
    }
    /* A signal that came as the child ended was meant for the child. */
    while (sigtimedwait(&awaited, NULL, &(struct timespec){0}) > 0) {
    }
    sigprocmask(SIG_SETMASK, &original, NULL);
    errno = cause;
    return status;
}

void exit_like_child(int wait_status)
{
    if (WIFEXITED(wait_status))
        exit(WEXITSTATUS(wait_status));
    /* Our core would be of no use, and might replace the job's. */
    int number = WTERMSIG(wait_status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(number, SIG_DFL);
    raise(number);
    exit(128 + number);
}

#include "cli/group_signals.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    /* A sender that walks a cgroup reaches the listener within this. */
    SENDER_NANOSECONDS = 20 * 1000 * 1000
};

/* pkill by our name or arguments must not find it, or the signal would pass for the group's. */
static void take_another_name(char **arguments)
{
    prctl(PR_SET_NAME, "signal-listener");
    while (arguments[1])
        arguments++;
    memset(program_invocation_name, 0, strchr(*arguments, '\0') - program_invocation_name);
}

static _Noreturn void answer_questions(int socket)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(STDERR_FILENO);
    for (int number; read(socket, &number, sizeof number) == sizeof number;) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, number);
        bool came = sigtimedwait(&only, NULL, &(struct timespec){0, SENDER_NANOSECONDS}) > 0;
        if (write(socket, &came, sizeof came) < 0)
            break;
    }
    _exit(0);
}

void group_signals_start(struct group_signals *group, char **arguments)
{
    int sockets[2];
    *group = (struct group_signals){-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) != 0)
        return;
    *group = (struct group_signals){fork(), sockets[0]};
    if (group->listener == 0) {
        close(sockets[0]);
        take_another_name(arguments);
        answer_questions(sockets[1]);
    }
    close(sockets[1]);
}

void group_signals_stop(struct group_signals *group)
{
    close(group->socket);
    if (group->listener > 0 && kill(group->listener, SIGKILL) == 0)
        waitpid(group->listener, NULL, 0);
}

/* The group may have been stopped, and then only we continued. */
static bool resume_if_stopped(pid_t listener)
{
    siginfo_t change = {0};
    return waitid(P_PID, listener, &change, WSTOPPED | WNOHANG) == 0 && change.si_pid &&
           kill(listener, SIGCONT) == 0;
}

bool group_signals_include(const struct group_signals *group, int number)
{
    bool came = false, was_left_stopped = group->listener > 0 && resume_if_stopped(group->listener);
    return send(group->socket, &number, sizeof number, MSG_NOSIGNAL) > 0 &&
           read(group->socket, &came, sizeof came) > 0 && came &&
           !(was_left_stopped && number == SIGCONT);
}

#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>

#include "base/text.h"
#include "output/terminal.h"

int complain(const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    struct terminal terminal = {stderr};
    terminal_printf(&terminal, PLAIN, "cutrail: %s", message);
    terminal_end_line(&terminal);
    return EXIT_UNUSABLE;
}

int next_option(const struct command *command, int count, char **arguments,
                const char *short_options, const struct option *options)
{
    int option = getopt_long(count, arguments, short_options, options, NULL);
    if (option == 'h') {
        fputs(command->help, stdout);
        exit(EXIT_SUCCESS);
    }
    if (option == ':')
        exit(complain("%s needs a value; see cutrail %s --help", arguments[optind - 1],
                      command->name));
    if (option == '?' && !text_starts_with(arguments[optind - 1], "--"))
        exit(complain("-%c is not an option; see cutrail %s --help", optopt, command->name));
    if (option == '?')
        exit(complain("%s is not an option; see cutrail %s --help", arguments[optind - 1],
                      command->name));
    return option;
}

size_t positive_argument(const char *option, const char *text)
{
    char *end;
    errno = 0;
    size_t number = strtoul(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || !number)
        exit(complain("%s needs a whole number of 1 or more, not \"%s\"", option, text));
    return number;
}

struct trace *open_trace_arguments(const struct command *command, int count, char **arguments,
                                   struct trace_selection selection)
{
    if (optind == count) {
        complain(
            "%s needs the path of a recording or a torch.profiler trace; see cutrail %s --help",
            command->name, command->name);
        return NULL;
    }
    struct error error;
    struct trace *trace =
        trace_open((const char *const *)arguments + optind, count - optind, selection, &error);
    if (!trace)
        complain("%s", error.message);
    for (size_t i = 0; trace && i < trace->warnings.count; i++)
        complain("%s", trace->warnings.items[i]);
    return trace;
}

/* cutrail export */
#include "base/text.h"
#include "cli/cli.h"
#include "output/kineto_export.h"

static int export(int count, char **arguments)
{
    enum {
        FORMAT = 256,
        RUN
    };
    static const struct option options[] = {
        {"format", required_argument, NULL, FORMAT},
        {"output", required_argument, NULL, 'o'},
        {"run", required_argument, NULL, RUN},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    const char *format = NULL, *output = NULL;
    struct trace_selection selection = {0};
    for (int option;
         (option = next_option(&export_command, count, arguments, ":ho:", options)) != -1;) {
        if (option == FORMAT)
            format = optarg;
        else if (option == 'o')
            output = optarg;
        else if (option == RUN)
            selection.run_number = positive_argument("--run", optarg);
    }
    if (!format || !output || !*output)
        return complain("export needs --format and -o; see cutrail export --help");
    if (!text_equal(format, "kineto"))
        return complain("%s is not a format; the formats are: kineto", format);
    struct trace *trace = open_trace_arguments(&export_command, count, arguments, selection);
    if (!trace)
        return EXIT_UNUSABLE;

    struct error error;
    if (trace->other_runs.count && !selection.run_number)
        complain("exporting the newest of %zu runs; --run picks another", trace->run.number);
    int status =
        kineto_export(trace, output, &error) ? EXIT_SUCCESS : complain("%s", error.message);
    trace_close(trace);
    return status;
}

const struct command export_command = {
    "export",
    "write the linked trace for another tool",
    "Usage: cutrail export PATH... --format kineto -o OUT [--run N]\n\n"
    "Writes the linked trace as torch.profiler's JSON, which Perfetto and chrome://tracing "
    "open.\n\n"
    "  --format NAME     kineto\n"
    "  -o, --output OUT  a file, - for standard output, or a folder for one file per process\n"
    "  --run N           take this run, and not the newest, when the paths hold several\n\n"
    "Example:\n"
    "  cutrail export cutrail-*/ --format kineto -o trace.json\n",
    export,
};

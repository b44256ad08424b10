/* cutrail report */
#include "output/report.h"
#include "cli/fail_on.h"
#include "cli/selection.h"

static int report(int count, char **arguments)
{
    enum {
        JSON = 256,
        ALL,
        FAIL_ON
    };
    static const struct option options[] = {
        {"json", no_argument, NULL, JSON},
        {"all", no_argument, NULL, ALL},
        {"fail-on", required_argument, NULL, FAIL_ON},
        SELECTION_OPTIONS,
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct text_style style = style_for_stdout();
    struct selection selection = {0};
    static text_list fail_on;
    bool as_json = false;
    for (int option;
         (option = next_option(&report_command, count, arguments, ":h", options)) != -1;) {
        if (option == JSON)
            as_json = true;
        else if (option == ALL)
            style.all_rows = true;
        else if (option == FAIL_ON)
            fail_on_parse(&fail_on, optarg);
        else
            selection_take(&selection, option, optarg);
    }
    struct trace *trace = open_selection(&report_command, count, arguments, &selection);
    if (!trace)
        return EXIT_UNUSABLE;

    struct analysis analysis;
    analysis_init(&analysis, trace);
    if (as_json)
        report_write_json(&analysis, stdout);
    else
        report_write_text(&analysis, stdout, style);
    int status = fail_on_status(&fail_on, &analysis.findings);
    analysis_finish(&analysis);
    trace_close(trace);
    return status;
}

const struct command report_command = {
    "report",
    "say what went wrong in a recorded job, and where its GPU time went",
    "Usage: cutrail report PATH... [OPTION...]\n\n"
    "Reports on a recording. The job may have ended, been killed or still be running.\n"
    "PATH may also be a torch.profiler trace, a folder of them, or - for standard input.\n\n"
    "  --json            write everything as JSON\n"
    "  --all             show every row, whole names and whole stacks\n"
    "  --fail-on ID,...  exit with status 1 if any of these findings is made\n" SELECTION_HELP "\n"
    "Example:\n"
    "  cutrail report cutrail-*/\n",
    report,
};

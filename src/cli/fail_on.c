#include "cli/fail_on.h"

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "findings/finding_ids.h"

static int refuse(const char *text, size_t length)
{
    struct bytes known = {0};
    for (const char *const *id = finding_ids; *id; id++)
        bytes_printf(&known, "%s%s", known.size ? ", " : "", *id);
    int status = complain("--fail-on: no finding is called \"%.*s\"; the IDs are %s", (int)length,
                          text, (const char *)known.data);
    bytes_finish(&known);
    return status;
}

void fail_on_parse(text_list *ids, const char *text)
{
    do {
        size_t length = strcspn(text, ",");
        const char *id = finding_id_find(text, length);
        if (!id)
            exit(refuse(text, length));
        VEC_PUSH(ids, id);
        text += length;
    } while (*text++);
}

static bool was_made(const char *id, const finding_list *findings)
{
    VEC_EACH(finding, findings)
        if (text_equal(finding->id, id))
            return true;
    return false;
}

int fail_on_status(const text_list *ids, const finding_list *findings)
{
    struct bytes made = {0};
    VEC_EACH(id, ids)
        if (was_made(*id, findings))
            bytes_printf(&made, "%s%s", made.size ? ", " : "", *id);
    if (!made.size)
        return EXIT_SUCCESS;
    fflush(stdout);
    complain("failing because the report has %s", (const char *)made.data);
    bytes_finish(&made);
    return EXIT_CONDITION_HELD;
}

/* Reads and checks the switches. */
#include "sim_switches.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "sim_base.h"
#include "sim_fail.h"

static struct setting {
    const char *name;
    const char *text;
    const char *allowed;
    int64_t number;
} settings[] = {
#define ROW(name, fallback, allowed) {"SIMGPU_" #name, fallback, allowed},
    SIM_SWITCHES(ROW)
#undef ROW
};

static bool is_choice(const char *text, const char *choices)
{
    while (*choices) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(text) && !strncmp(text, choices, length))
            return true;
        choices += length + (choices[length] == '|');
    }
    return false;
}

static bool parse(struct setting *setting)
{
    const char *dots = strstr(setting->allowed, "..");
    if (!dots)
        return !*setting->allowed || is_choice(setting->text, setting->allowed);
    char *end;
    setting->number = strtoll(setting->text, &end, 10);
    return !*end && setting->number >= strtoll(setting->allowed, NULL, 10) &&
           setting->number <= strtoll(dots + 2, NULL, 10);
}

static void read_environment(void)
{
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        struct setting *setting = &settings[i];
        const char *text = getenv(setting->name);
        if (text && *text)
            setting->text = sim_intern(text);
        if (!parse(setting))
            sim_fail("%s is '%s', but must be %s", setting->name, setting->text, setting->allowed);
    }
}

static const struct setting *get(enum sim_switch which)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool ready;
    /* Acquire and release: the settings are complete before the flag says so. */
    if (!atomic_load_explicit(&ready, memory_order_acquire)) {
        pthread_once(&once, read_environment);
        atomic_store_explicit(&ready, true, memory_order_release);
    }
    return &settings[which];
}

int64_t sim_switch_number(enum sim_switch which)
{
    return get(which)->number;
}

const char *sim_switch_text(enum sim_switch which)
{
    return get(which)->text;
}

bool sim_switch_is(enum sim_switch which, const char *choice)
{
    return !strcmp(get(which)->text, choice);
}

bool sim_switch_matches(enum sim_switch which, const char *name)
{
    const char *pattern = get(which)->text;
    return *pattern && !fnmatch(pattern, name, 0);
}

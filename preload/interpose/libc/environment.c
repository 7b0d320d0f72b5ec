#include "interpose/libc/environment.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/compiler.h"
#include "track/events/settings.h"
#include "write/recorder.h"

static int (*next_setenv)(const char *, const char *, int);
static int (*next_unsetenv)(const char *);
static int (*next_putenv)(char *);

/* Ahead of time, because the loader may not be called in a child that has just been forked. Another
 * library's constructor may come even earlier. */
__attribute__((constructor)) static void find_next_functions(void)
{
    if (next_putenv)
        return;
    next_setenv = dlsym(RTLD_NEXT, "setenv");
    next_unsetenv = dlsym(RTLD_NEXT, "unsetenv");
    next_putenv = dlsym(RTLD_NEXT, "putenv");
}

/* `entry` is a name, with or without "=value". Returns 0 for any other variable. */
static enum setting_name setting_of(const char *entry)
{
#define ROW(name, number, text) {SETTING_##name, (text)},
    static const struct {
        enum setting_name name;
        const char *text;
    } variables[] = {SETTING_VARIABLES(ROW)};
#undef ROW
    size_t length = strcspn(entry, "=");
    for (size_t i = 0; i < LENGTH(variables); i++)
        if (strncmp(entry, variables[i].text, length) == 0 && !variables[i].text[length])
            return variables[i].name;
    return 0;
}

static const char *value_of(const char *entry)
{
    const char *equals = strchr(entry, '=');
    return equals ? equals + 1 : "";
}

void environment_note_inherited(void)
{
    for (char **entry = environ; entry && *entry; entry++)
        if (setting_of(*entry))
            settings_note(setting_of(*entry), value_of(*entry));
}

static void note_change(const char *variable, const char *value)
{
    enum setting_name name = setting_of(variable);
    if (name && value && recorder_enter()) {
        settings_set(name, value);
        recorder_leave();
    }
}

EXPORT int setenv(const char *name, const char *value, int replace)
{
    find_next_functions();
    int result = next_setenv(name, value, replace);
    if (result == 0 && setting_of(name))
        note_change(name, replace ? value : getenv(name));
    return result;
}

EXPORT int unsetenv(const char *name)
{
    find_next_functions();
    int result = next_unsetenv(name);
    if (result == 0)
        note_change(name, "");
    return result;
}

EXPORT int putenv(char *string)
{
    find_next_functions();
    int result = next_putenv(string);
    if (result == 0)
        note_change(string, value_of(string));
    return result;
}

#include <stdio.h>

#include "cli/preload.h"
#include "cli/verbs.h"
#include "format/launch.h"

int verb_preload_path(int argc, char **argv)
{
    gboolean null_device = switch_is_on(g_getenv(VARIABLE_NULL_DEVICE));
    const GOptionEntry options[] = {
        {"null-device", 0, 0, G_OPTION_ARG_NONE, &null_device, "Add the null device", NULL},
        {0},
    };
    const struct usage usage = {"",
                                "Prints the value for LD_PRELOAD:\n\n"
                                "  LD_PRELOAD=$(stalltrace preload-path) " VARIABLE_OUT
                                "=DIR python train.py",
                                options, FALSE};
    if (!parse_only_options(argc, argv, &usage))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    g_autofree char *value = preload_value(null_device, FALSE, &error);
    if (!value)
        return refuse(error);
    puts(value);
    return EXIT_PASS;
}

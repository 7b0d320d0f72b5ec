/* `doctor` records a tiny training loop with a known sync in the user's own Python, and checks that
 * the report finds it. Version numbers alone could not tell whether recording works. */
#include <glib/gstdio.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "base/embed.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/preload.h"
#include "cli/verbs.h"
#include "format/launch.h"
#include "job/analysis.h"

EMBED_TEXT(probe_script, "cli/doctor_probe.py");

enum health {
    HEALTHY,
    INFORMATION,
    PROBLEM,
};

struct doctor {
    const char *python;
    guint problems;
};

static void say(struct doctor *doctor, enum health health, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

static void say(struct doctor *doctor, enum health health, const char *format, ...)
{
    static const char *const labels[] = {
        [HEALTHY] = "ok", [INFORMATION] = "note", [PROBLEM] = "PROBLEM"};
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(message);
    printf("%-8s %s\n", labels[health], printable);
    fflush(stdout);
    if (health == PROBLEM)
        doctor->problems++;
}

static const char *last_line(char *text)
{
    const char *newline = strrchr(g_strchomp(text), '\n');
    return newline ? newline + 1 : text;
}

/* Returns what the probe printed, or says why it failed and returns NULL. */
static char *run_probe(struct doctor *doctor, const char *mode, char **environment)
{
    const char *command[] = {doctor->python, "-c", probe_script, mode, NULL};
    g_autoptr(GError) error = NULL;
    g_autofree char *output = NULL;
    g_autofree char *errors = NULL;
    int status;
    if (g_spawn_sync(NULL, (char **)command, environment, G_SPAWN_SEARCH_PATH, NULL, NULL, &output,
                     &errors, &status, &error) &&
        g_spawn_check_wait_status(status, &error))
        return g_steal_pointer(&output);
    say(doctor, PROBLEM, "%s failed: %s. %s", doctor->python, error->message,
        errors ? last_line(errors) : "Name one with: stalltrace doctor -- PYTHON");
    return NULL;
}

static void remove_directory(const char *directory)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        g_unlink(path);
    }
    g_rmdir(directory);
}

/* Returns the analysis of the probe's recording, or says why there is none and returns NULL. */
static Analysis *record_probe(struct doctor *doctor, const char *mode, gboolean null_device)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *preload = preload_value(null_device, TRUE, &error);
    g_autofree char *directory = preload ? g_dir_make_tmp("stalltrace-XXXXXX", &error) : NULL;
    if (!directory) {
        say(doctor, PROBLEM, "%s", error->message);
        return NULL;
    }
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), VARIABLE_STEP_AT);
    environment = g_environ_unsetenv(environment, VARIABLE_NULL_DEVICE);
    environment = g_environ_unsetenv(environment, VARIABLE_COUNT);
    environment = g_environ_unsetenv(environment, VARIABLE_VALUES);
    environment = g_environ_setenv(environment, "LD_PRELOAD", preload, TRUE);
    environment = g_environ_setenv(environment, VARIABLE_OUT, directory, TRUE);
    /* With a function to count, the recorder looks for the interpreter straight away. */
    if (strcmp(mode, "step") == 0)
        environment = g_environ_setenv(environment, VARIABLE_COUNT, "step", TRUE);
    g_autofree char *output = run_probe(doctor, mode, environment);
    Analysis *analysis = output ? analyse(directory, NULL, &error) : NULL;
    if (error)
        say(doctor, PROBLEM, "a test loop was not recorded: %s", error->message);
    remove_directory(directory);
    return analysis;
}

static const struct notice *unknown_python_notice(const Analysis *analysis)
{
    for (guint i = 0; i < analysis->notices->len; i++) {
        const struct notice *notice = analysis->notices->pdata[i];
        if (notice_has_name_of(notice, NOTICE_UNKNOWN_PYTHON))
            return notice;
    }
    return NULL;
}

static void print_notices(struct doctor *doctor, const Analysis *analysis)
{
    for (guint i = 0; i < analysis->notices->len; i++) {
        const struct notice *notice = analysis->notices->pdata[i];
        if (notice != unknown_python_notice(analysis) &&
            !notice_has_name_of(notice, NOTICE_ONLY_CPU_WORK))
            say(doctor, notice->effect == EFFECT_NONE ? INFORMATION : PROBLEM, "%s",
                notice->message);
    }
}

static void check_cuda_loop(struct doctor *doctor, gboolean null_device)
{
    const char *device = null_device ? "the null device" : "the GPU";
    g_autoptr(Analysis) analysis = record_probe(doctor, "cuda", null_device);
    if (!analysis)
        return;
    print_notices(doctor, analysis);
    if (analysis->device == DEVICE_NULL && analysis->values != VALUES_ZEROS)
        say(doctor, HEALTHY, "the hook for true values compiles and loads");
    const struct finding *finding =
        analysis->findings->len == 1 ? &g_array_index(analysis->findings, struct finding, 0) : NULL;
    if (!finding || strcmp(finding->rule->name, "sync-d2h-copy") != 0 || finding->per_step != 1)
        say(doctor, PROBLEM,
            "on %s: the one sync in a test loop was not found. This PyTorch may link the CUDA "
            "runtime statically; the wheels on PyPI do not",
            device);
    else if (strcmp(finding->origin->location->function, "train") != 0)
        say(doctor, PROBLEM, "on %s: found the steps of a test loop and its sync, but not the line",
            device);
    else
        say(doctor, HEALTHY,
            "on %s: found the steps of a test loop, and its sync at the right line", device);
}

static void check_cpu_loop(struct doctor *doctor)
{
    g_autoptr(Analysis) analysis = record_probe(doctor, "cpu", FALSE);
    if (analysis)
        print_notices(doctor, analysis);
    if (analysis && analysis->steady_steps > 0)
        say(doctor, HEALTHY, "on the CPU: found the steps of a test loop");
}

static const char *fact(const json_t *facts, const char *name)
{
    return json_string_value(json_object_get(facts, name));
}

static void check_deepspeed(struct doctor *doctor, const json_t *facts)
{
    const char *version = fact(facts, "deepspeed");
    if (version && fact(facts, "nvcc"))
        say(doctor, HEALTHY, "DeepSpeed %s, with the nvcc that it needs on the null device (%s)",
            version, fact(facts, "nvcc"));
    else if (version)
        say(doctor, INFORMATION,
            "DeepSpeed %s runs nvcc when it is imported and sees a GPU, as it does on the null "
            "device, and there is none. Run `pip install nvidia-cuda-nvcc` and set CUDA_HOME=%s",
            version, fact(facts, "pip_cuda_home"));
}

static void check_pytorch(struct doctor *doctor, const json_t *facts)
{
    const char *cuda = fact(facts, "cuda");
    if (fact(facts, "error")) {
        say(doctor, PROBLEM, "PyTorch does not load: %s", fact(facts, "error"));
    } else if (!cuda) {
        say(doctor, INFORMATION,
            "PyTorch %s is not a CUDA build, so only its hooks and host work can be recorded",
            fact(facts, "torch"));
        check_cpu_loop(doctor);
    } else if (!g_str_has_prefix(cuda, "12.") && !g_str_has_prefix(cuda, "13.")) {
        say(doctor, PROBLEM, "PyTorch %s uses CUDA %s; 12 and 13 are supported",
            fact(facts, "torch"), cuda);
    } else {
        say(doctor, HEALTHY, "PyTorch %s, CUDA %s", fact(facts, "torch"), cuda);
        if (fact(facts, "gpu")) {
            say(doctor, HEALTHY, "GPU: %s", fact(facts, "gpu"));
            check_cuda_loop(doctor, FALSE);
        } else {
            say(doctor, INFORMATION, "no GPU: record with --null-device");
        }
        check_cuda_loop(doctor, TRUE);
        check_deepspeed(doctor, facts);
    }
}

static void check_interpreter(struct doctor *doctor, const json_t *facts)
{
    g_autoptr(Analysis) analysis = record_probe(doctor, "step", FALSE);
    if (analysis && unknown_python_notice(analysis))
        say(doctor, PROBLEM, "%s", unknown_python_notice(analysis)->message);
    else if (analysis)
        say(doctor, HEALTHY, "Python %s (%s)", fact(facts, "python"), fact(facts, "executable"));
}

static void check_python(struct doctor *doctor)
{
    g_autofree char *output = run_probe(doctor, "facts", NULL);
    json_t *facts = output ? json_loads(last_line(output), 0, NULL) : NULL;
    if (fact(facts, "python") && fact(facts, "executable")) {
        check_interpreter(doctor, facts);
        check_pytorch(doctor, facts);
    } else if (output) {
        say(doctor, PROBLEM, "%s does not behave like a Python interpreter", doctor->python);
    }
    json_decref(facts);
}

int verb_doctor(int argc, char **argv)
{
    const struct usage usage = {"[-- PYTHON]",
                                "Tests that PYTHON (default: python3) and its PyTorch can be\n"
                                "recorded. Exits 1 if there is a problem.\n\n"
                                "  stalltrace doctor\n"
                                "  stalltrace doctor -- .venv/bin/python",
                                NULL, TRUE};
    g_auto(GStrv) words = parse_arguments(argc, argv, &usage);
    if (words && words[0] && words[1])
        complain("doctor takes one Python interpreter, with no arguments");
    if (!words || (words[0] && words[1]))
        return EXIT_USAGE;
    struct doctor doctor = {words[0] ? words[0] : "python3", 0};
    g_autoptr(GError) error = NULL;
    g_autofree char *recorder = preload_value(FALSE, FALSE, &error);
    say(&doctor, recorder ? HEALTHY : PROBLEM, "recorder: %s",
        recorder ? recorder : error->message);
    if (recorder)
        check_python(&doctor);
    return doctor.problems > 0 ? EXIT_REGRESSION : EXIT_PASS;
}

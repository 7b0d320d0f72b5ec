#include "base/config.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compiler.h"
#include "base/hash.h"
#include "base/warn.h"

struct config config;

uint64_t elapsed_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC) - config.start_monotonic_ns;
}

/* A shell defines its own getenv and setenv, which do not work before its main. */
static const char *variable(const char *name)
{
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return "";
}

void config_export(const char *name, const char *value)
{
    int (*libc_setenv)(const char *, const char *, int) = dlsym(RTLD_NEXT, "setenv");
    if (libc_setenv)
        libc_setenv(name, value, 1);
}

static void load_trace_directory(void)
{
    const char *given = variable(VARIABLE_OUT);
    bool absolute = given[0] == '/';
    int length = snprintf(config.trace_directory, PATH_MAX, "%s%s%s",
                          absolute ? "" : config.working_directory, absolute ? "" : "/",
                          given[0] ? given : DEFAULT_TRACE_DIRECTORY);
    /* Export the absolute path, so that children in another working directory write to the same
     * place. */
    if (!absolute && length < PATH_MAX)
        config_export(VARIABLE_OUT, config.trace_directory);
}

static void load_detail(void)
{
    const char *detail = variable(VARIABLE_DETAIL);
    config.examine_all = strcasecmp(detail, "all") == 0;
    if (detail[0] && !config.examine_all && strcasecmp(detail, "default") != 0) {
        warn_user("ignoring %s=%s: it is 'all' or 'default'", VARIABLE_DETAIL, detail);
        config_export(VARIABLE_DETAIL, "default");
    }
}

static void load_max_size(void)
{
    const char *size = variable(VARIABLE_MAX_SIZE);
    config.max_size = max_size_named(size);
    if (config.max_size)
        return;
    config.max_size = max_size_named(DEFAULT_MAX_SIZE);
    if (size[0]) {
        warn_user("ignoring %s=%s: it is " MAX_SIZE_CHOICES, VARIABLE_MAX_SIZE, size);
        config_export(VARIABLE_MAX_SIZE, DEFAULT_MAX_SIZE);
    }
}

static void add_counted(const char *name, size_t length)
{
    for (size_t i = 0; i < config.counted_count; i++)
        if (strlen(config.counted[i]) == length && memcmp(config.counted[i], name, length) == 0)
            return;
    if (length > MAX_NAME_LENGTH || config.counted_count == TRACE_MAX_COUNTED)
        config.counted_were_dropped = true;
    else
        memcpy(config.counted[config.counted_count++], name, length);
}

static void load_counted(void)
{
    static const char separators[] = ", \t\r\n";
    for (const char *at = variable(VARIABLE_COUNT); *(at += strspn(at, separators));) {
        size_t length = strcspn(at, ",");
        while (strchr(separators, at[length - 1]))
            length--;
        add_counted(at, length);
        at += length;
    }
}

static void load_gpu_times(void)
{
    const char *injected = variable("CUDA_INJECTION64_PATH");
    config.wants_gpu_times = switch_is_on(variable(VARIABLE_GPU_TIMES));
    config.has_injected_tool = (injected[0] && strcmp(injected, "none") != 0) ||
                               variable("NSYS_PROFILING_SESSION_ID")[0] ||
                               variable("NV_COMPUTE_PROFILER_PERFWORKS_DIR")[0];
}

void config_load(void)
{
    Dl_info self;
    config.start_unix_ns = clock_ns(CLOCK_REALTIME);
    config.start_monotonic_ns = clock_ns(CLOCK_MONOTONIC);
    config.recorder_path = dladdr(&config, &self) ? self.dli_fname : RECORDER_LIBRARY;
    if (!getcwd(config.working_directory, PATH_MAX))
        snprintf(config.working_directory, PATH_MAX, ".");
    load_trace_directory();
    load_detail();
    load_max_size();
    load_counted();
    load_gpu_times();
    snprintf(config.step_at, sizeof config.step_at, "%s", variable(VARIABLE_STEP_AT));
    config.wants_null_device = switch_is_on(variable(VARIABLE_NULL_DEVICE));
    config.null_device = dlsym(RTLD_DEFAULT, NULL_STATUS_SYMBOL);
}

void config_sibling_path(char out[PATH_MAX], const char *name)
{
    const char *slash = strrchr(config.recorder_path, '/');
    int folder = slash ? (int)(slash + 1 - config.recorder_path) : 0;
    snprintf(out, PATH_MAX, "%.*s%s", folder, config.recorder_path, name);
}

/* The variable's value, or -1 if that is not a whole number. */
static int32_t number_in(const char *name)
{
    const char *text = variable(name);
    char *end;
    long number = strtol(text, &end, 10);
    return end != text && !*end && number >= 0 && number <= INT32_MAX ? (int32_t)number : -1;
}

static uint32_t count_in(const char *name)
{
    int32_t number = number_in(name);
    return number < 0 ? 0 : (uint32_t)number;
}

void config_describe_launch(struct process_record *process)
{
    /* The innermost launcher comes first: srun may start torchrun, which starts the ranks. */
    static const char *const launchers[][2] = {
        {"RANK", "WORLD_SIZE"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    };
    process->rank = -1;
    for (size_t i = 0; i < LENGTH(launchers) && process->rank < 0; i++) {
        process->world_size = count_in(launchers[i][1]);
        /* A batch script has a SLURM_PROCID too, but is not a rank. So only RANK counts without a
         * world size. */
        process->rank = i == 0 || process->world_size > 0 ? number_in(launchers[i][0]) : -1;
    }
    process->attempt = count_in("TORCHELASTIC_RESTART_COUNT");
    /* Each torchrun keeps its attempts in a folder of its own. */
    const char *log = variable("TORCHELASTIC_ERROR_FILE");
    const char *attempt = strstr(log, "/attempt_");
    if (attempt || variable("TORCHELASTIC_RESTART_COUNT")[0])
        process->agent = hash_bytes(1, log, attempt ? (size_t)(attempt - log) : 0);
    process->gpus_per_host = count_in(VARIABLE_GPUS_PER_HOST);
}

void config_host_id(char *out, size_t size)
{
    char host[HOST_NAME_MAX + 1] = "";
    const char *id = variable("NCCL_HOSTID");
    if (!id[0] && gethostname(host, sizeof host - 1) == 0)
        id = host;
    /* Only a hash is written: it tells hosts apart, and keeps the environment out of the trace. */
    snprintf(out, size, "%012llx", (unsigned long long)(hash_bytes(1, id, strlen(id)) >> 16));
}

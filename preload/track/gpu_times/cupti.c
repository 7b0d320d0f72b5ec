#include "track/gpu_times/cupti.h"

#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "base/config.h"
#include "loader/elf_object.h"
#include "loader/exports.h"
#include "loader/fork_guard.h"
#include "track/gpu_times/cupti_records.h"

// clang-format off
#define REQUIRED(X) \
    X(GetVersion) X(GetResultString) X(GetTimestamp) X(Subscribe) X(Unsubscribe) \
    X(ActivityRegisterCallbacks) X(ActivityEnable) X(ActivityDisable) X(ActivityFlushAll) \
    X(ActivityGetNextRecord) X(ActivityGetNumDroppedRecords) \
    X(ActivityPushExternalCorrelationId) X(ActivityPopExternalCorrelationId)
#define SINCE_12_5(X) X(ActivityEnableRuntimeApi) X(ActivityEnableDriverApi)

#define MEMBER(name) __typeof__(cupti##name) *(name);
#define FIND(name) cupti.name = dlsym(library, "cupti" #name);
#define IS_FOUND(name) cupti.name &&

static struct {
    REQUIRED(MEMBER)
    SINCE_12_5(MEMBER)
} cupti;
// clang-format on

#define UNKNOWN_VERSION "this libcupti is not that of CUDA 12 or 13"

enum {
    /* Versions were counted from 1 until CUDA 13.0, which is 130000. */
    VERSION_12_0 = 18,
    VERSION_12_9 = 27,
    VERSION_14_0 = 140000,
    CLOCK_READINGS = 8,
};

/* Calls come first, so that no work is reported without its call. */
static const CUpti_ActivityKind kinds[] = {
    CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
    CUPTI_ACTIVITY_KIND_RUNTIME,
    CUPTI_ACTIVITY_KIND_DRIVER,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2, /* between two GPUs */
    CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, /* plain KERNEL would run them one at a time */
};

/* PyTorch makes several of these calls for each operation. They queue no work, so they are not
 * traced. */
static const CUpti_CallbackId runtime_getters[] = {
    CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaStreamIsCapturing_v10000,
};
static const CUpti_CallbackId driver_getters[] = {
    CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent,
    CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxGetState,
    CUPTI_DRIVER_TRACE_CBID_cuKernelGetAttribute,
};

static uint32_t version;

static const char *failure(const char *call, CUptiResult result)
{
    static char text[160];
    const char *name = NULL;
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return CUPTI_IS_TAKEN;
    if (cupti.GetResultString(result, &name) != CUPTI_SUCCESS || !name)
        name = "an unknown error";
    snprintf(text, sizeof text, "%s failed with %s%s", call, name,
             result == CUPTI_ERROR_NOT_INITIALIZED ? "; CUPTI may be too new for the driver" : "");
    return text;
}

typedef __typeof__(cuDeviceGetCount) device_counter;

/* From the driver that this CUPTI would use. `library` may be NULL. */
static device_counter *find_driver(void *library)
{
    return exports_find(
        (struct export_query){.symbol = "cuDeviceGetCount",
                              .soname = "libcuda.so.1",
                              .caller = library ? dlsym(library, "cuptiGetVersion") : NULL});
}

static bool is_null_device(device_counter *driver)
{
    struct elf_object object;
    return elf_find_holder(driver, &object) &&
           elf_name(&object, DT_NEEDED, "libstalltrace-null.so");
}

/* cuDeviceGetCount does not initialise the driver. It fails in a child that was forked from a
 * process that uses CUDA. */
static bool is_running(device_counter *driver)
{
    int count = 0;
    return driver(&count) == CUDA_SUCCESS && count > 0;
}

/* The handle is never closed, so the library stays. */
static void *loaded_library(void)
{
    void *library = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD);
    return library ? library : dlopen("libcupti.so.12", RTLD_LAZY | RTLD_NOLOAD);
}

static const char *bind_library(void)
{
    if (fork_guard_loader_may_be_locked())
        return "the process was forked while a library was being loaded";
    void *library = loaded_library();
    /* With no working driver, any call of CUPTI 13.2 recurses until the stack ends. */
    device_counter *driver = find_driver(library);
    if (driver ? is_null_device(driver) : config.null_device != NULL)
        return "the null device has no GPU to time";
    if (!driver || !is_running(driver))
        return "the job has not started a CUDA driver";
    if (!library)
        return "the job has not loaded libcupti.so.12 or .13; add one to LD_PRELOAD";
    REQUIRED(FIND)
    SINCE_12_5(FIND)
    return REQUIRED(IS_FOUND) true ? NULL : UNKNOWN_VERSION;
}

static void ignore_callback(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *details)
{
    (void)data, (void)domain, (void)id, (void)details;
}

/* The only way to learn whether another tool uses CUPTI is to subscribe. Staying subscribed would
 * lock out the tools whose calls cannot be interposed, so this unsubscribes at once. */
static const char *check_for_other_tools(void)
{
    CUpti_SubscriberHandle subscriber;
    CUptiResult result = cupti.Subscribe(&subscriber, ignore_callback, NULL);
    if (result != CUPTI_SUCCESS)
        return failure("cuptiSubscribe", result);
    cupti.Unsubscribe(subscriber);
    return NULL;
}

/* CUPTI's clock is left as it is, since PyTorch's profiler relies on it, so both clocks are read.
 * The quickest of several readings is used, because the thread may be interrupted in any one. */
static struct clock_pair read_clocks(void)
{
    struct clock_pair best = {0};
    uint64_t shortest = UINT64_MAX;
    for (int i = 0; i < CLOCK_READINGS; i++) {
        uint64_t cupti_ns = 0, before = elapsed_ns();
        cupti.GetTimestamp(&cupti_ns);
        uint64_t taken = elapsed_ns() - before;
        if (taken < shortest) {
            shortest = taken;
            best = (struct clock_pair){cupti_ns, before + taken / 2};
        }
    }
    return best;
}

static void disable_kinds(size_t count)
{
    while (count > 0)
        cupti.ActivityDisable(kinds[--count]);
}

/* Enabling an activity kind resets this, so a later tool is not affected. */
static void skip_getters(void)
{
    for (size_t i = 0; cupti.ActivityEnableRuntimeApi && i < LENGTH(runtime_getters); i++)
        cupti.ActivityEnableRuntimeApi(runtime_getters[i], 0);
    for (size_t i = 0; cupti.ActivityEnableDriverApi && i < LENGTH(driver_getters); i++)
        cupti.ActivityEnableDriverApi(driver_getters[i], 0);
}

static const char *enable(void)
{
    CUptiResult result =
        cupti.ActivityRegisterCallbacks(cupti_records_give_buffer, cupti_records_take_buffer);
    if (result != CUPTI_SUCCESS)
        return failure("cuptiActivityRegisterCallbacks", result);
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        if ((result = cupti.ActivityEnable(kinds[i])) != CUPTI_SUCCESS) {
            disable_kinds(i);
            cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
            return failure("cuptiActivityEnable", result);
        }
    }
    skip_getters();
    return NULL;
}

/* PyTorch's Cuspy profiler needs cupti-python. It bypasses our wrappers, and uses an interface of
 * CUPTI that cannot be mixed with ours. /proc/self/maps is read, because asking the loader would
 * take its lock. */
static bool python_has_loaded_cupti(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL;
    size_t size = 0;
    bool found = false;
    while (maps && !found && getline(&line, &size, maps) > 0)
        found = strstr(line, "/cupti/cupti.") != NULL;
    free(line);
    if (maps)
        (void)fclose(maps);
    return found;
}

/* Two clashes with other profilers cannot be ruled out without a GPU. torch.profiler sets CUPTI's
 * clock after we have used it, and setting that twice in one process has corrupted the first
 * kernels' times (https://github.com/pytorch/pytorch/issues/192021). Cuspy may fail unless it is
 * imported before the first round (https://github.com/pytorch/pytorch/pull/192094). */
const char *cupti_start(struct clock_pair *now)
{
    if (config.has_injected_tool)
        return "Nsight or another tool is injected into the CUDA driver";
    if (python_has_loaded_cupti())
        return "the job has imported cupti-python, as PyTorch's Cuspy profiler does";
    const char *problem = version ? NULL : bind_library();
    if (!problem)
        problem = check_for_other_tools();
    if (problem)
        return problem;
    if (cupti.GetVersion(&version) != CUPTI_SUCCESS || version < VERSION_12_0 ||
        version >= VERSION_14_0)
        return UNKNOWN_VERSION;
    /* Before 12.9, CUPTI crashes if it is refused a buffer. */
    if (!cupti_records_begin(cupti.ActivityGetNextRecord, version >= VERSION_12_9))
        return CUPTI_HAS_NO_MEMORY;
    problem = enable();
    if (!problem)
        *now = read_clocks();
    return problem;
}

const char *cupti_stop(struct clock_pair *now)
{
    const char *problem = check_for_other_tools();
    /* If another tool has taken CUPTI, the enabled kinds and the buffers are now its own, so they
     * are left alone. */
    if (problem && strcmp(problem, CUPTI_IS_TAKEN) == 0)
        return problem;
    *now = read_clocks();
    disable_kinds(LENGTH(kinds));
    CUptiResult result = cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (result != CUPTI_SUCCESS)
        return failure("cuptiActivityFlushAll", result);
    size_t dropped = 0;
    cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped);
    cupti_records_count_dropped(dropped);
    return problem;
}

void cupti_tag(uint32_t tag)
{
    cupti.ActivityPushExternalCorrelationId(CUPTI_RECORDS_TAG_KIND, tag);
}

void cupti_untag(void)
{
    uint64_t tag;
    cupti.ActivityPopExternalCorrelationId(CUPTI_RECORDS_TAG_KIND, &tag);
}

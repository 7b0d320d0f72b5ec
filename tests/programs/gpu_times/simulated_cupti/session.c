/* Who may call the library and when, what it says of itself, and the log that it leaves. */
#include <cupti_runtime_cbid.h>
#include <dlfcn.h>
#include <stdio.h>

#include "internal.h"

static CUpti_CallbackFunc subscriber;
static pid_t owner;
static bool refused_recorder;
static atomic_bool is_unloaded;
static atomic_uint recorder_calls;

uint64_t setting(const char *name)
{
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 10) : 0;
}

void require(bool holds, const char *rule)
{
    if (holds)
        return;
    fprintf(stderr, "broken rule of CUPTI: %s\n", rule);
    _exit(86);
}

bool is_in_recorder(const void *code)
{
    static const void *_Atomic last;
    Dl_info info;
    if (code != last && (!dladdr(code, &info) || !strstr(info.dli_fname, "libstalltrace.so")))
        return false;
    last = code;
    return true;
}

bool is_forked_child(void)
{
    return owner && owner != getpid();
}

void check_call(const void *caller)
{
    require(!is_unloaded, "no call after its destructors");
    require(!is_forked_child(), "no call in a forked child");
    if (!is_in_recorder(caller))
        return;
    recorder_calls++;
    require(!subscriber || is_in_recorder(subscriber), "no call while another tool is subscribed");
}

/* The library also stands in for the driver, even in front of the null device's. */
CUresult cuDeviceGetCount(int *count)
{
    *count = 1;
    return setting("SIMULATED_DRIVER_IS_IDLE") ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    CHECK_CALL();
    *version = setting("SIMULATED_VERSION") ? setting("SIMULATED_VERSION") : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    *str = result == CUPTI_ERROR_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED" : "CUPTI_ERROR";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
#define NAME(call) [CUPTI_RUNTIME_TRACE_CBID_##call] = #call
    static const char *const names[CUPTI_RUNTIME_TRACE_CBID_SIZE] = {
        NAME(cudaLaunchKernel_v7000), NAME(cudaMemcpyAsync_v3020), NAME(cudaMemsetAsync_v3020),
        NAME(cudaStreamSynchronize_v3020), NAME(cudaDeviceSynchronize_v3020)};
    *name = cbid < CUPTI_RUNTIME_TRACE_CBID_SIZE && names[cbid] ? names[cbid] : "cudaOther_v3020";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                           void *userdata)
{
    require(!is_forked_child(), "no call in a forked child");
    require(!refused_recorder || !is_in_recorder(callback), "a tool that is refused stays away");
    recorder_calls += is_in_recorder(callback);
    if (subscriber || setting("SIMULATED_SUBSCRIBE")) {
        refused_recorder |= is_in_recorder(callback);
        return subscriber ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                          : setting("SIMULATED_SUBSCRIBE");
    }
    owner = getpid();
    subscriber = callback;
    *handle = (CUpti_SubscriberHandle)&subscriber;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    CHECK_CALL();
    subscriber = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize(void)
{
    require(getenv("TEARDOWN_CUPTI"), "cuptiFinalize is not called");
    return CUPTI_SUCCESS;
}

__attribute__((destructor)) static void unload(void)
{
    is_unloaded = true;
    const char *path = getenv("SIMULATED_LOG");
    FILE *log = path && queued && !is_forked_child() ? fopen(path, "w") : NULL;
    if (!log)
        return;
    fprintf(log,
            "{\"calls\": %u, \"rounds\": %u, \"enabled\": %llu, \"held\": %zu, \"most_held\": %zu}",
            recorder_calls, rounds, (unsigned long long)enabled, held_count, most_held);
    fclose(log);
}

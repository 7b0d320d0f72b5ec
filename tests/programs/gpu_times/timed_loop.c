/* A loop for the simulated GPU: timed_loop STEPS [MODE [STEP]]. Some modes act in that step only.
 */
#include <cuda_runtime_api.h>
#include <cupti_activity.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stalltrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "simulated_gpu.h"

static const char *mode = "";
static float *device;
static bool loses_times;
static void *lent[64];
static unsigned lent_count, kernels_profiled, strange_buffers;

static bool is(const char *name)
{
    return strcmp(mode, name) == 0;
}

static void launch(const char *name, unsigned microseconds)
{
    cudaLaunchKernel(name, (dim3){microseconds, 1, 1}, (dim3){1, 1, 1}, NULL, 0, NULL);
}

static void *run_backward(void *data)
{
    launch("backward", 300);
    simulated_gpu_queue(
        (struct simulated_call){.name = "triton", .duration_ns = 20000, .is_of_driver = true});
    return data;
}

static __attribute__((noinline)) void clip_gradients(float limit)
{
    cudaMemcpy(device, &limit, sizeof limit, cudaMemcpyHostToDevice); /* blocking upload */
    usleep(1000);
}

static void step(void)
{
    pthread_t thread;
    cudaMemsetAsync(device, 0, 64, NULL);
    launch("forward", 200);
    launch(NULL, 0); /* fails */
    simulated_gpu_queue((struct simulated_call){
        .name = "gemm", .duration_ns = 100000, .loses_its_times = loses_times});
    loses_times = false;
    simulated_gpu_queue(
        (struct simulated_call){.kind = SIMULATED_PEER_COPY, .duration_ns = 3000, .bytes = 32});
    if (pthread_create(&thread, NULL, run_backward, NULL) == 0)
        pthread_join(thread, NULL);
    cudaGraphLaunch((cudaGraphExec_t)&thread, NULL);
    clip_gradients(1);
    launch("update", 50);
    if (is("wide"))
        for (int i = 0; i < 200; i++)
            launch("small", 0);
    simulated_gpu_wait(); /* so that a test knows what is finished, on any machine */
}

static void give(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *size = 1 << 20;
    *buffer = lent[lent_count++ % 64] = malloc(*size);
    *max_records = 0;
}

static void take(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    bool is_own = false;
    for (int i = 0; i < 64; i++)
        if (lent[i] == buffer)
            is_own = true, lent[i] = NULL;
    strange_buffers += !is_own;
    for (CUpti_Activity *record = NULL; !cuptiActivityGetNextRecord(buffer, used, &record);)
        kernels_profiled += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    free(buffer);
}

static void ignore(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *more)
{
}

/* Starts a profiler that is linked to CUPTI, as torch.profiler is, or one that uses dlsym. */
static void start_profiler(void)
{
    void *library = is("dlsym-profiler") ? dlopen(getenv("CUPTI_SONAME"), RTLD_NOW) : NULL;
#define CALL(function) (library ? (__typeof__(function) *)dlsym(library, #function) : (function))
    CUpti_SubscriberHandle handle;
    if ((!is("rude-profiler") && CALL(cuptiSubscribe)(&handle, ignore, NULL)) ||
        CALL(cuptiActivityRegisterCallbacks)(give, take) ||
        CALL(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
        exit(1);
}

static void train_in_a_child(void)
{
    int status = 1;
    if (fork() == 0) {
        for (int i = 0; i < 20; i++) {
            launch("child", 1);
            stalltrace_step();
        }
        exit(0);
    }
    if (wait(&status) < 0 || status != 0)
        exit(1);
}

static void capture_two_steps(void)
{
    cudaGraph_t graph = NULL;
    cudaStreamBeginCapture(NULL, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 2; i++) {
        launch("captured", 1);
        stalltrace_step();
    }
    cudaStreamEndCapture(NULL, &graph);
}

static void act(void)
{
    if (strstr(mode, "profiler"))
        start_profiler();
    loses_times = is("lose-times");
    if (is("import") && !dlopen(getenv("MODULE"), RTLD_NOW))
        exit(1);
    if (is("fork"))
        train_in_a_child();
    if (is("capture"))
        capture_two_steps();
    if (is("set-clock"))
        simulated_gpu_set_clock_forward(3600000000000);
    if (is("full-disk")) {
        signal(SIGXFSZ, SIG_IGN);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, 1000});
    }
    if (is("endless-step"))
        for (int i = 0; i < 600; i++) {
            simulated_gpu_queue((struct simulated_call){.name = "evaluate", .more = 999});
            launch("evaluate", 0);
        }
    if (is("_exit"))
        _exit(0);
}

int main(int argc, char **argv)
{
    long steps = strtol(argv[1], NULL, 10), when = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    mode = argc > 2 ? argv[2] : "";
    cudaMalloc((void **)&device, 1024);
    for (long number = 1; number <= steps; number++) {
        if (number == when)
            act();
        if (is("bare"))
            launch("only", 0);
        else
            step();
        stalltrace_step();
    }
    if (strstr(mode, "profiler")) {
        cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        printf("profiled %u kernels, with %u strange buffers\n", kernels_profiled, strange_buffers);
    }
    return 0;
}

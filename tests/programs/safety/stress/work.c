/* The CUDA calls, threads and checks that the scenarios share. */
#include <errno.h>
#include <sys/wait.h>

#include "stress.h"

atomic_long syncs;
atomic_bool is_over;
pthread_t threads[MAX_THREADS];

void require(bool holds, const char *what)
{
    if (!holds) {
        printf("failed: %s\n", what);
        exit(1);
    }
}

__attribute__((noinline)) void sync_once(void)
{
    errno = EDOM;
    cudaDeviceSynchronize();
    require(errno == EDOM, "errno is kept");
    syncs++;
}

void print_syncs(void)
{
    fflush(stdout);
    dprintf(STDERR_FILENO, "syncs %d %ld\n", getpid(), syncs);
}

void allocate(void)
{
    void *volatile block = malloc(100);
    free(block);
}

void start_threads(int count, work_fn *work)
{
    REPEAT (count)
        require(pthread_create(&threads[repeat], NULL, work, NULL) == 0, "a thread starts");
}

void join_threads(int count)
{
    is_over = true;
    REPEAT (count)
        pthread_join(threads[repeat], NULL);
}

void *work_once(void *data)
{
    sync_once();
    allocate();
    return data;
}

/* It pauses so as not to starve the tests that run beside it. */
void *work_until_joined(void *data)
{
    while (!is_over) {
        REPEAT (50)
            work_once(data);
        usleep(200);
    }
    return data;
}

int status_of(pid_t child)
{
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

/* Each level is on a new page, which an unwinder has to check before it reads it. */
static void descend(int levels) /* NOLINT(misc-no-recursion) */
{
    volatile char page[4 * KB];
    page[0] = 0;
    if (levels > 0)
        descend(levels - 1);
    else
        sync_once();
    page[1] = page[0];
}

void *work_deep_down(void *data)
{
    descend(20);
    return data;
}

void *use_everything(void *data)
{
    char pageable[128] = "";
    dim3 one = {1, 1, 1};
    cudaStream_t stream = (cudaStream_t)pageable;
    cudaEvent_t event = (cudaEvent_t)pageable;
    REPEAT (20) {
        void *device, *pinned;
        cudaGraph_t graph = (cudaGraph_t)pageable;
        require(!cudaMalloc(&device, 128) && !cudaMallocHost(&pinned, 128), "memory is given");
        cudaMemcpyAsync(device, pinned, 128, cudaMemcpyHostToDevice, stream);
        cudaEventRecord(event, stream);
        cudaMemcpy(device, pageable, 128, cudaMemcpyDefault);
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
        cudaStreamWaitEvent(stream, event, 0);
        cudaLaunchKernel(use_everything, one, one, NULL, 0, stream);
        cudaStreamEndCapture(stream, &graph);
        cudaGraphLaunch((cudaGraphExec_t)graph, stream);
        cudaFree(device);
        cudaFreeHost(pinned);
        work_once(data);
        stalltrace_step();
    }
    return data;
}

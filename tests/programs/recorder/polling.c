/* Ways to wait for the GPU, with and without asking first: polling WAY...
 * It prints what its queries returned. */
#include <cuda_runtime_api.h>
#include <errno.h>
#include <stalltrace.h>
#include <stdio.h>
#include <string.h>

enum {
    STEPS = 14,
    LAYERS = 6,
    MOST_PENDING = 2,
};

static void *device;
static cudaEvent_t events[STEPS * LAYERS];
static int oldest, recorded;
static char **ways;

static int wants(const char *way)
{
    char **each = ways;
    while (*each && strcmp(*each, way) != 0)
        each++;
    return *each != NULL;
}

static int is_done(cudaEvent_t event)
{
    errno = 0;
    cudaError_t answer = cudaEventQuery(event);
    printf("%d/%d ", answer, errno);
    return answer == cudaSuccess;
}

static cudaEvent_t queue_work(void)
{
    cudaEvent_t *event = &events[recorded++];
    *event = (cudaEvent_t)event; /* a mock runtime leaves it */
    cudaEventCreate(event);
    cudaMemsetAsync(device, 0, 4, NULL);
    cudaEventRecord(*event, NULL);
    return *event;
}

static void throttle(void)
{
    while (oldest < recorded && is_done(events[oldest]))
        oldest++;
    if (recorded - oldest > MOST_PENDING)
        cudaEventSynchronize(events[oldest++]); /* throttle */
}

static void layer(void)
{
    cudaEvent_t event = queue_work();
    if (wants("throttle"))
        throttle();
    if (wants("stream") && cudaStreamQuery(NULL) == cudaErrorNotReady)
        cudaStreamSynchronize(NULL);                                    /* stream */
    while (wants("spin") && cudaEventQuery(event) == cudaErrorNotReady) /* spin */
        continue;
    if (wants("regardless") || wants("stale"))
        is_done(event);
    if (wants("other"))
        is_done(events[recorded > 1 ? recorded - 2 : 0]);
    if (wants("stale"))
        cudaMemsetAsync(device, 0, 4, NULL);
    if (wants("always") || wants("regardless") || wants("stale") || wants("other"))
        cudaEventSynchronize(event); /* unconditional */
}

static void show_order(void)
{
    cudaEvent_t last = NULL;
    while (recorded < STEPS * LAYERS - 1)
        last = queue_work();
    cudaEventSynchronize(events[recorded - 2]);
    printf("earlier %d, ", cudaEventQuery(events[recorded - 3]));
    printf("awaited %d, ", cudaEventQuery(events[recorded - 2]));
    printf("later %d, ", cudaEventQuery(last));
    printf("stream %d, ", cudaStreamQuery(NULL));
    printf("last error %d, ", cudaGetLastError());
    while (cudaEventQuery(last) == cudaErrorNotReady)
        continue;
    last = queue_work();
    cudaDeviceSynchronize();
    printf("drained %d", cudaEventQuery(last) + cudaStreamQuery(NULL));
}

int main(int argc, char **argv)
{
    ways = argv + (argc > 0);
    cudaMalloc(&device, 4);
    if (wants("order"))
        show_order();
    for (int step = 0; step < STEPS && !wants("order"); step++) {
        for (int i = 0; i < LAYERS; i++)
            layer();
        /* The GPU catches up for good, as if the first steps had been slow ones. */
        if (wants("settles") && step == 6)
            ways = argv + argc;
        stalltrace_step();
    }
    return 0;
}

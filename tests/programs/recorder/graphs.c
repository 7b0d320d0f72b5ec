/* Replays graphs of launches, library calls and copies on a mock runtime. */
#include <cuda_runtime_api.h>
#include <stalltrace.h>
#include <stdint.h>

int cublasSetStream_v2(void *handle, cudaStream_t stream);
int cublasSscal_v2(void *handle, int count, const float *factor, float *values, int step);

static cudaStream_t captured = (cudaStream_t)0x100, other = (cudaStream_t)0x200;
static void *const handle = (void *)0x300;
static void *device, *pinned;

static void launch(int count, cudaStream_t stream)
{
    for (int i = 0; i < count; i++)
        cudaLaunchKernel(launch, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, stream);
}

static void scale(cudaStream_t stream)
{
    cublasSetStream_v2(handle, stream);
    cublasSscal_v2(handle, 1, NULL, device, 1);
}

static cudaGraph_t end_capture(void)
{
    cudaGraph_t graph;
    cudaStreamEndCapture(captured, &graph);
    return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t executable;
    cudaGraphInstantiate(&executable, graph, 0);
    cudaGraphDestroy(graph);
    return executable;
}

static cudaGraph_t of_launches(int count)
{
    cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal);
    launch(count, captured);
    return end_capture();
}

/* 101 launches, and those of its child. */
static cudaGraph_t of_everything(cudaGraphExec_t child)
{
    cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal);
    cudaMemcpyAsync(device, pinned, 1000, cudaMemcpyHostToDevice, captured);
    launch(100, captured);
    scale(captured);
    scale(other); /* it runs now, and only now */
    cudaGraphLaunch(child, captured);
    cudaMemsetAsync(device, 0, 8, captured);
    cudaMemcpyAsync(device, device, 8, cudaMemcpyDeviceToDevice, captured);
    cudaMemcpyAsync(pinned, device, 30, cudaMemcpyDeviceToHost, captured);
    return end_capture();
}

int main(void)
{
    cudaGraph_t clone;
    cudaMalloc(&device, 4096);
    cudaMallocHost(&pinned, 4096);
    cudaGraphExec_t child = instantiate(of_launches(20));
    cudaGraphExec_t whole = instantiate(of_everything(child));
    cudaGraphExecDestroy(child);
    cudaGraphExec_t updated = instantiate(of_launches(1000));
    cudaGraphClone(&clone, of_launches(3));
    cudaGraphExecUpdate(updated, clone, NULL);
    for (int step = 0; step < 14; step++) {
        cudaGraphLaunch(whole, other);
        cudaGraphLaunch(updated, other);
        cudaGraphLaunch(child, other); /* now the handle of a graph that was not captured */
        cudaStreamSynchronize(other);
        stalltrace_step();
    }
}

/* Every way to copy, on the mock runtime. A comment gives the direction and size that each call
 * must be recorded with; "device" copies do not involve the host. */
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    LARGE = 1 << 17
};

static const enum cudaMemcpyKind up = cudaMemcpyHostToDevice, down = cudaMemcpyDeviceToHost,
                                 either = cudaMemcpyDefault;
static char symbol[64], host[LARGE], registered[LARGE];
static void *device, *managed, *pinned, *hidden;
static cudaArray_t array = (cudaArray_t)symbol;

// clang-format off
static void copy_by_address(void)
{
    cudaMemcpy(device, host, LARGE, either);     /* h2d 131072 */
    cudaMemcpy(host, device, LARGE, either);     /* d2h 131072 */
    cudaMemcpy(device, pinned, LARGE, either);   /* h2d 131072 */
    cudaMemcpy(hidden, host, LARGE, either);     /* h2d 131072 */
    cudaMemcpy(pinned, hidden, LARGE, either);   /* d2h 131072 */
    cudaMemcpy(device, hidden, LARGE, either);   /* device */
    cudaMemcpy(hidden, device, LARGE, either);   /* device */
    cudaMemcpy(device, managed, LARGE, either);  /* device */
    cudaMemcpy(device, device, LARGE, up);       /* device */
    cudaMemcpy(device, hidden, LARGE, up);       /* h2d 131072 */
    cudaMemcpy(pinned, host, LARGE, either);
    cudaMemcpyAsync(device, pinned, LARGE, up, 0);
    cudaHostRegister(registered, LARGE, 0);
    cudaMemcpyAsync(device, registered, 1, up, 0);
    cudaHostUnregister(registered);
    cudaMemcpyAsync(device, registered, 2, up, 0); /* pageable 2 */
}

static void copy_every_shape(void)
{
    struct cudaMemcpy3DParms volume = {.srcPtr.ptr = host, .dstPtr.ptr = device, .extent = {2, 3, 4}, .kind = up};
    struct cudaMemcpy3DPeerParms peer = {.extent = {2, 3, 4}};
    cudaMemcpy2D(device, 8, host, 8, 3, 5, up);                     /* h2d 15 */
    cudaMemcpy2DAsync(host, 8, device, 8, 3, 6, down, 0);           /* pageable 18 */
    cudaMemcpyToSymbol(symbol, host, 7, 0, either);                 /* h2d 7 */
    cudaMemcpyToSymbolAsync(symbol, host, 8, 0, up, 0);             /* pageable 8 */
    cudaMemcpyFromSymbol(host, symbol, 9, 0, down);                 /* d2h 9 */
    cudaMemcpyFromSymbolAsync(host, symbol, 10, 0, either, 0);      /* pageable 10 */
    cudaMemcpyToArray(array, 1, 1, host, 11, up);                   /* h2d 11 */
    cudaMemcpyToArrayAsync(array, 1, 1, host, 12, up, 0);           /* pageable 12 */
    cudaMemcpyFromArray(host, array, 1, 1, 13, down);               /* d2h 13 */
    cudaMemcpyFromArrayAsync(host, array, 1, 1, 14, down, 0);       /* pageable 14 */
    cudaMemcpy2DToArray(array, 1, 1, host, 8, 2, 8, up);            /* h2d 16 */
    cudaMemcpy2DToArrayAsync(array, 1, 1, host, 8, 2, 9, up, 0);    /* pageable 18 */
    cudaMemcpy2DFromArray(host, 8, array, 1, 1, 2, 10, down);       /* d2h 20 */
    cudaMemcpy2DFromArrayAsync(host, 8, array, 1, 1, 2, 11, down, 0); /* pageable 22 */
    cudaMemcpy3D(&volume);                                          /* h2d 24 */
    cudaMemcpy3DAsync(&volume, 0);                                  /* pageable 24 */
    cudaMemcpy3DPeer(&peer);                                        /* device */
    cudaMemcpy3DPeerAsync(&peer, 0);                                /* device */
    cudaMemcpyPeer(hidden, 1, device, 0, 4);                        /* device */
    cudaMemcpyPeerAsync(hidden, 1, device, 0, 4, 0);                /* device */
    cudaMemcpyArrayToArray(array, 0, 0, array, 0, 0, 4, either);    /* device */
    cudaMemcpy2DArrayToArray(array, 0, 0, array, 0, 0, 2, 2, either); /* device */
}

#if CUDART_VERSION < 13000
#define FAILED_INDEX NULL,
#else
#define FAILED_INDEX
#endif

static void copy_in_batches(cudaStream_t stream)
{
    void *to[] = {device, device};
    void *from[] = {pinned, host};
    size_t sizes[] = {30, 31};
    struct cudaMemcpy3DBatchOp op = {
        .src = {.type = cudaMemcpyOperandTypePointer, .op.ptr.ptr = device},
        .dst = {.type = cudaMemcpyOperandTypePointer, .op.ptr.ptr = pinned},
        .extent = {2, 4, 4}};
    cudaMemcpyBatchAsync(to, (void *)from, sizes, 2, NULL, NULL, 0, FAILED_INDEX stream); /* pageable 31 */
    cudaMemcpy3DBatchAsync(1, &op, FAILED_INDEX 0, stream);         /* d2h 32 */
    cudaStreamSynchronize(stream);
    __asm__ volatile(""); /* no tail call */
}
// clang-format on

int main(void)
{
    cudaGraph_t graph;
    cudaStream_t stream = (cudaStream_t)symbol;
    /* Device memory from the driver API, which the recorder never hears of. */
    hidden = mmap(NULL, LARGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cudaMalloc(&device, LARGE);
    cudaMallocManaged(&managed, LARGE, 0);
    cudaMallocHost(&pinned, LARGE);
    copy_by_address();
    copy_every_shape();
    copy_in_batches(stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMemcpyAsync(device, host, 40, up, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaMemcpyAsync(device, host, 41, up, stream); /* pageable 41 */
    return 0;
}

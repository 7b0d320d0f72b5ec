/* A plain CUDA program with no Python: loop STEPS [exit | kill | fork | close-all | small-stack |
 * no-steps] */
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <signal.h>
#include <stalltrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static float *device, *pinned;

static inline __attribute__((always_inline)) void clip_gradients(float limit)
{
    cudaMemcpy(device, &limit, sizeof limit, cudaMemcpyHostToDevice); /* blocking upload */
}

static __attribute__((noinline)) void step(cudaStream_t stream)
{
    dim3 one = {1, 1, 1};
    cudaMemcpyAsync(device, pinned, 16, cudaMemcpyHostToDevice, stream); /* overlapped upload */
    cudaLaunchKernel(step, one, one, NULL, 0, stream);
    cudaStreamSynchronize(stream); /* wait for the kernel */
    clip_gradients(1);
    cudaMemcpy(device + 1, device, 4, cudaMemcpyDeviceToDevice);
    cudaMemcpyAsync(pinned, device, 8, cudaMemcpyDeviceToHost, stream); /* awaited download */
    cudaStreamSynchronize(stream);
    __asm__ volatile(""); /* no tail call */
}

static void fork_a_worker(void)
{
    if (fork() == 0)
        _exit(0);
    wait(NULL);
}

static void *upload(void *data)
{
    cudaMemcpy(device + 8, data, 64, cudaMemcpyHostToDevice);
    return NULL;
}

static void upload_on_a_small_stack(void)
{
    static char data[64];
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)16 * 1024);
    if (pthread_create(&thread, &attributes, upload, data) == 0)
        pthread_join(thread, NULL);
}

/* Takes over the recorder's descriptor number, as a daemon might. */
static void close_all(FILE *mine)
{
    for (int descriptor = fileno(mine) + 1; descriptor < 1024; descriptor++)
        dup2(fileno(mine), descriptor);
}

int main(int argc, char **argv)
{
    long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 12;
    const char *mode = argc > 2 ? argv[2] : "";
    FILE *mine = tmpfile();
    cudaStream_t stream;
    if (cudaMalloc((void **)&device, 1024) || cudaMallocHost((void **)&pinned, 1024) ||
        cudaStreamCreate(&stream))
        return 1;
    for (long i = 0; i < steps; i++) {
        step(stream);
        if (strcmp(mode, "no-steps") != 0)
            stalltrace_step();
        if (strcmp(mode, "fork") == 0)
            fork_a_worker();
        if (strcmp(mode, "small-stack") == 0)
            upload_on_a_small_stack();
        if (strcmp(mode, "close-all") == 0)
            close_all(mine);
    }
    printf("read %g, own file has %ld bytes\n", pinned[0], lseek(fileno(mine), 0, SEEK_END));
    fflush(stdout);
    if (strcmp(mode, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(mode, "exit") == 0)
        _exit(7);
    return 0;
}

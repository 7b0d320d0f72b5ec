/* A fast loop with known counts. Each step makes `syncs` device syncs, and a launch. Its arguments
 * are NAME=NUMBER:
 *   noisy       step % noisy more launches
 *   rise        from this step on, one more sync in each `rise_period` steps, from a new line
 *   checkpoint  every so many steps, 50 downloads
 *   all_waits   in each step, a download into pageable memory, a loop of queries and a free too
 *   grow        in this step, allocate a megabyte
 *   ranks       fork into ranks that all-reduce in each step. Rank r makes r more uploads
 *   dies        in this step the ranks are killed, rank 0 after one more collective
 *   new_stacks  sync from another stack each time
 *   endless     never end a step
 *   tell, hold  after this step, print a line; and then wait for one. 0 is before any CUDA call
 * It counts its finished steps in the file that PROGRESS names. */
#include <cuda_runtime_api.h>
#include <fcntl.h>
#include <nccl.h>
#include <signal.h>
#include <stalltrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;
static float *device, *pinned;

static long setting(const char *name, long usual)
{
    size_t length = strlen(name);
    for (char **word = arguments; *word; word++)
        if (strncmp(*word, name, length) == 0 && (*word)[length] == '=')
            return strtol(*word + length + 1, NULL, 10);
    return usual;
}

/* NOLINTNEXTLINE(misc-no-recursion): each path is a stack of its own */
static __attribute__((noinline)) void sync_by_way_of(long path)
{
    if (path == 0) {
        cudaDeviceSynchronize();
    } else if (path & 1) {
        sync_by_way_of(path >> 1);
        __asm__ volatile("nop");
    } else {
        sync_by_way_of(path >> 1);
        __asm__ volatile("nop; nop");
    }
}

static void wait_in_other_ways(void)
{
    static float pageable[2];
    cudaMemcpyAsync(pageable, device, sizeof pageable, cudaMemcpyDeviceToHost, NULL);
    cudaStreamSynchronize(NULL); /* the same wait */
    cudaMemsetAsync(device, 0, 4, NULL);
    while (cudaStreamQuery(NULL) == cudaErrorNotReady)
        continue;
    void *block;
    cudaMalloc(&block, 4);
    cudaFree(block);
}

static void work(long step)
{
    dim3 one = {1, 1, 1};
    for (long i = setting("syncs", 1); i > 0; i--)
        sync_by_way_of(setting("new_stacks", 0) * step);
    for (long i = step % setting("noisy", 1); i >= 0; i--)
        cudaLaunchKernel(work, one, one, NULL, 0, NULL);
    if (step >= setting("rise", step + 1) && step % setting("rise_period", 1) == 0)
        cudaStreamSynchronize(NULL); /* the late sync */
    for (int i = step % setting("checkpoint", step + 1) ? 0 : 50; i > 0; i--)
        cudaMemcpy(pinned, device, 8, cudaMemcpyDeviceToHost);
    if (setting("all_waits", 0))
        wait_in_other_ways();
    if (step == setting("grow", 0))
        cudaMalloc(&(void *){0}, 1 << 20);
}

static void meet_the_test(long step)
{
    if (step == setting("tell", -1) || step == setting("hold", -1)) {
        printf("step %ld\n", step);
        fflush(stdout);
    }
    if (step == setting("hold", -1))
        getchar();
}

static int fork_ranks(int ranks, ncclComm_t *comm)
{
    ncclUniqueId id;
    int rank = ranks - 1;
    ncclGetUniqueId(&id);
    while (rank > 0 && fork() != 0)
        rank--;
    if (ncclCommInitRank(comm, ranks, id, rank) != ncclSuccess)
        exit(1);
    return rank;
}

static void die_together(int rank)
{
    ncclUniqueId id;
    ncclComm_t alone;
    if (rank == 0 && !ncclGetUniqueId(&id) && !ncclCommInitRank(&alone, 1, id, 0))
        ncclAllReduce(device, device, 4, ncclFloat, ncclSum, alone, NULL);
    wait(NULL);
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    static long unshared;
    volatile long *finished = &unshared;
    const char *progress = getenv("PROGRESS");
    ncclComm_t comm = NULL;
    arguments = argv + (argc > 0);
    if (progress)
        finished = mmap(NULL, sizeof unshared, PROT_WRITE, MAP_SHARED, open(progress, O_RDWR), 0);
    meet_the_test(0);
    int rank = setting("ranks", 0) ? fork_ranks((int)setting("ranks", 0), &comm) : 0;
    if (cudaMalloc((void **)&device, 1024) || cudaMallocHost((void **)&pinned, 1024))
        return 1;
    for (long step = 1, steps = setting("steps", 20); step <= steps; step++) {
        work(step);
        for (int i = 0; i < rank; i++)
            cudaMemcpyAsync(device, pinned, 4, cudaMemcpyHostToDevice, NULL);
        if (step == setting("dies", 0))
            die_together(rank);
        if (comm)
            ncclAllReduce(device, device, 4, ncclFloat, ncclSum, comm, NULL);
        if (!setting("endless", 0))
            stalltrace_step();
        *finished = step;
        meet_the_test(step);
    }
    while (wait(NULL) > 0)
        continue;
    printf("done\n");
    return (int)setting("status", 0);
}

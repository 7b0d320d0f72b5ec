/* With -DLIBRARY, a stand-in for libnccl that prints what it is given. Without, a plugin that calls
 * NCCL, and prints the results. The real library has no GPU here, and so makes no communicator. */
#include <nccl.h>
#include <stalltrace.h>
#include <stdio.h>

#ifdef LIBRARY

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    printf("init %d %d %d %d\n", nranks, commId.internal[0], commId.internal[127], rank);
    *comm = (ncclComm_t)0x1000;
    return ncclSuccess;
}

ncclResult_t ncclReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
{
    printf("reduce %p %p %zu %d %d %d %p %p\n", sendbuff, recvbuff, count, datatype, op, root,
           (void *)comm, (void *)stream);
    return ncclSuccess;
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream)
{
    printf("broadcast %zu %d %p\n", count, datatype, (void *)stream);
    return ncclInProgress;
}

ncclResult_t ncclBcast(void *buff, size_t count, ncclDataType_t datatype, int root, ncclComm_t comm,
                       cudaStream_t stream)
{
    return ncclBroadcast(buff, buff, count, datatype, root, comm, stream);
}

#else

void step(void);

void step(void)
{
    static ncclComm_t comm;
    static int steps;
    cudaStream_t stream = (cudaStream_t)0x77;
    /* The real library refuses this rank before it looks for peers. */
    if (steps++ == 0)
        printf("%d\n", ncclCommInitRank(&comm, 4, (ncclUniqueId){{5, [127] = 6}}, 9));
    printf("%d\n", ncclReduce((void *)1, (void *)2, 100, ncclBfloat16, ncclMax, 3, comm, stream));
    printf("%d\n", ncclBcast((void *)1, 5, ncclFloat64, 0, comm, stream));
    stalltrace_step();
}

#endif

/* With -DLIBRARY, a stand-in for libnccl that prints what it is given. Without, a plugin that calls
 * NCCL with no communicator, and prints the results. */
#include <nccl.h>
#include <stalltrace.h>
#include <stdio.h>

#ifdef LIBRARY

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
    cudaStream_t stream = (cudaStream_t)0x77;
    printf("%d\n", ncclReduce((void *)1, (void *)2, 100, ncclBfloat16, ncclMax, 3, NULL, stream));
    printf("%d\n", ncclBcast((void *)1, 5, ncclFloat64, 0, NULL, stream));
    stalltrace_step();
}

#endif

/* Every cudart call that the recorder intercepts, declared once. Include with CALL defined:
 *
 *   CALL(name, runtimes, twin, (what it does), (type, parameter)...)
 *
 * runtimes: V12, V13 or BOTH. twin: the suffix of its per-thread-default-stream twin, or NONE.
 * "What it does" initialises a struct cuda_call. It only copies arguments: pointers are followed
 * once the runtime has accepted them. */
// clang-format off

#define BLOCKING_COPY(...) (.action = CALL_COPY, __VA_ARGS__)
#define ASYNC_COPY(...) (.action = CALL_COPY, .async = true, .stream = stream, __VA_ARGS__)
#define LAUNCH(...) (.action = CALL_LAUNCH, __VA_ARGS__)
#define MEMSET(...) (.action = CALL_MEMSET, __VA_ARGS__)
#define ALLOC(where, ...) (.action = CALL_ALLOC, .memory = MEMORY_##where, __VA_ARGS__)
#define FREE(where, ...) (.action = CALL_FREE, .memory = MEMORY_##where, __VA_ARGS__)

#define STREAM (cudaStream_t, stream)
#define KIND (enum cudaMemcpyKind, kind)
#define DST (void *, dst)
#define SRC (const void *, src)
#define SIZE(name) (size_t, name)
#define FLAGS (unsigned, flags)
#define OPAQUE(name) (const void *, name)
#define KERNEL OPAQUE(kernel), (dim3, grid), (dim3, block), (void **, args), SIZE(shared), STREAM

/* A copy and its Async form, which takes the same arguments and then a stream. */
#define COPY_PAIR(name, twin, async_twin, copy, ...) \
    CALL(name, BOTH, twin, BLOCKING_COPY copy, __VA_ARGS__) \
    CALL(name##Async, BOTH, async_twin, ASYNC_COPY copy, __VA_ARGS__, STREAM)

/* Copies. Where a row gives no `dst` or `src`, that side is on the device: a symbol, an array or a
 * peer. */
COPY_PAIR(cudaMemcpy, _ptds, _ptsz, (.dst = dst, .src = src, .bytes = n, .kind = kind),
          DST, SRC, SIZE(n), KIND)
COPY_PAIR(cudaMemcpy2D, _ptds, _ptsz, (.dst = dst, .src = src, .bytes = w * h, .kind = kind, .strided = spitch != w),
          DST, SIZE(dpitch), SRC, SIZE(spitch), SIZE(w), SIZE(h), KIND)
COPY_PAIR(cudaMemcpyToSymbol, _ptds, _ptsz, (.src = src, .bytes = n, .kind = kind),
          OPAQUE(symbol), SRC, SIZE(n), SIZE(offset), KIND)
COPY_PAIR(cudaMemcpyFromSymbol, _ptds, _ptsz, (.dst = dst, .bytes = n, .kind = kind),
          DST, OPAQUE(symbol), SIZE(n), SIZE(offset), KIND)
COPY_PAIR(cudaMemcpyToArray, _ptds, _ptsz, (.src = src, .bytes = n, .kind = kind),
          OPAQUE(array), SIZE(x), SIZE(y), SRC, SIZE(n), KIND)
COPY_PAIR(cudaMemcpyFromArray, _ptds, _ptsz, (.dst = dst, .bytes = n, .kind = kind),
          DST, OPAQUE(array), SIZE(x), SIZE(y), SIZE(n), KIND)
COPY_PAIR(cudaMemcpy2DToArray, _ptds, _ptsz, (.src = src, .bytes = w * h, .kind = kind, .strided = spitch != w),
          OPAQUE(array), SIZE(x), SIZE(y), SRC, SIZE(spitch), SIZE(w), SIZE(h), KIND)
COPY_PAIR(cudaMemcpy2DFromArray, _ptds, _ptsz, (.dst = dst, .bytes = w * h, .kind = kind),
          DST, SIZE(dpitch), OPAQUE(array), SIZE(x), SIZE(y), SIZE(w), SIZE(h), KIND)
COPY_PAIR(cudaMemcpyPeer, NONE, NONE, (.bytes = n, .kind = cudaMemcpyDeviceToDevice),
          DST, (int, dst_device), SRC, (int, src_device), SIZE(n))
COPY_PAIR(cudaMemcpy3D, _ptds, _ptsz, (.volume = p),
          (const struct cudaMemcpy3DParms *, p))
COPY_PAIR(cudaMemcpy3DPeer, _ptds, _ptsz, (.peer_volume = p),
          (const struct cudaMemcpy3DPeerParms *, p))
CALL(cudaMemcpyArrayToArray, BOTH, _ptds, BLOCKING_COPY(.bytes = n, .kind = kind),
     OPAQUE(to), SIZE(to_x), SIZE(to_y), OPAQUE(from), SIZE(x), SIZE(y), SIZE(n), KIND)
CALL(cudaMemcpy2DArrayToArray, BOTH, _ptds, BLOCKING_COPY(.bytes = w * h, .kind = kind),
     OPAQUE(to), SIZE(to_x), SIZE(to_y), OPAQUE(from), SIZE(x), SIZE(y), SIZE(w), SIZE(h), KIND)
CALL(cudaMemcpyWithAttributesAsync, V13, _ptsz, ASYNC_COPY(.dst = dst, .src = src, .bytes = n, .kind = cudaMemcpyDefault),
     DST, SRC, SIZE(n), OPAQUE(attributes), STREAM)
CALL(cudaMemcpy3DWithAttributesAsync, V13, _ptsz, ASYNC_COPY(.batch_volumes = op, .batch_size = 1),
     (const struct cudaMemcpy3DBatchOp *, op), (unsigned long long, flags), STREAM)

/* CUDA 13 dropped `failed`, which moves the stream. */
#define BATCH (void *const *, dsts), (const void *const *, srcs), (const size_t *, sizes), SIZE(n), \
              OPAQUE(attributes), OPAQUE(indices), SIZE(attribute_count)
#define BATCH_COPY ASYNC_COPY(.batch_dsts = dsts, .batch_srcs = srcs, .batch_bytes = sizes, .batch_size = n)
CALL(cudaMemcpyBatchAsync, V12, _ptsz, BATCH_COPY, BATCH, (size_t *, failed), STREAM)
CALL(cudaMemcpyBatchAsync, V13, _ptsz, BATCH_COPY, BATCH, STREAM)
CALL(cudaMemcpy3DBatchAsync, V12, _ptsz, ASYNC_COPY(.batch_volumes = ops, .batch_size = n),
     SIZE(n), (const struct cudaMemcpy3DBatchOp *, ops), (size_t *, failed), (unsigned long long, flags), STREAM)
CALL(cudaMemcpy3DBatchAsync, V13, _ptsz, ASYNC_COPY(.batch_volumes = ops, .batch_size = n),
     SIZE(n), (const struct cudaMemcpy3DBatchOp *, ops), (unsigned long long, flags), STREAM)

/* Syncs, queries, and the calls that record or wait for an event. */
CALL(cudaStreamSynchronize, BOTH, _ptsz, (.action = CALL_SYNC_STREAM, .stream = stream), STREAM)
CALL(cudaDeviceSynchronize, BOTH, NONE, (.action = CALL_SYNC_DEVICE), (void, ))
CALL(cudaThreadSynchronize, V12, NONE, (.action = CALL_SYNC_DEVICE), (void, ))
CALL(cudaExecutionCtxSynchronize, V13, NONE, (.action = CALL_SYNC_DEVICE), OPAQUE(context))
CALL(cudaEventSynchronize, BOTH, NONE, (.action = CALL_SYNC_EVENT, .event = event), (cudaEvent_t, event))
CALL(cudaEventQuery, BOTH, NONE, (.action = CALL_QUERY_EVENT, .event = event), (cudaEvent_t, event))
CALL(cudaStreamQuery, BOTH, _ptsz, (.action = CALL_QUERY_STREAM, .stream = stream), STREAM)
CALL(cudaEventRecord, BOTH, _ptsz, (.action = CALL_RECORD_EVENT, .event = event, .stream = stream),
     (cudaEvent_t, event), STREAM)
CALL(cudaEventRecordWithFlags, BOTH, _ptsz, (.action = CALL_RECORD_EVENT, .event = event, .stream = stream),
     (cudaEvent_t, event), STREAM, FLAGS)
CALL(cudaStreamWaitEvent, BOTH, _ptsz, (.action = CALL_WAIT_EVENT, .event = event, .stream = stream),
     STREAM, (cudaEvent_t, event), FLAGS)

/* Launches and memsets. */
CALL(cudaLaunchKernel, BOTH, _ptsz, LAUNCH(.stream = stream), KERNEL)
CALL(__cudaLaunchKernel, BOTH, _ptsz, LAUNCH(.stream = stream), KERNEL)
CALL(cudaLaunchCooperativeKernel, BOTH, _ptsz, LAUNCH(.stream = stream), KERNEL)
CALL(cudaLaunchKernelExC, BOTH, _ptsz, LAUNCH(.configured_stream = MEMBER_ADDRESS(config, stream)),
     (const cudaLaunchConfig_t *, config), OPAQUE(kernel), (void **, args))
CALL(cudaLaunchCooperativeKernelMultiDevice, V12, NONE, LAUNCH(.stream = NULL),
     OPAQUE(launches), (unsigned, devices), FLAGS)
CALL(cudaGraphLaunch, BOTH, _ptsz, LAUNCH(.stream = stream, .graph = graph), OPAQUE(graph), STREAM)
CALL(cudaMemset, BOTH, _ptds, MEMSET(.bytes = n), DST, (int, value), SIZE(n))
CALL(cudaMemsetAsync, BOTH, _ptsz, MEMSET(.bytes = n, .stream = stream), DST, (int, value), SIZE(n), STREAM)
CALL(cudaMemset2D, BOTH, _ptds, MEMSET(.bytes = w * h), DST, SIZE(pitch), (int, value), SIZE(w), SIZE(h))
CALL(cudaMemset2DAsync, BOTH, _ptsz, MEMSET(.bytes = w * h, .stream = stream),
     DST, SIZE(pitch), (int, value), SIZE(w), SIZE(h), STREAM)
CALL(cudaMemset3D, BOTH, _ptds, MEMSET(.bytes = extent_bytes(extent)),
     (struct cudaPitchedPtr, dst), (int, value), (struct cudaExtent, extent))
CALL(cudaMemset3DAsync, BOTH, _ptsz, MEMSET(.bytes = extent_bytes(extent), .stream = stream),
     (struct cudaPitchedPtr, dst), (int, value), (struct cudaExtent, extent), STREAM)

/* Memory. With `pitch`, `bytes` is the number of rows. Arrays have no address, and no size here. */
CALL(cudaMalloc, BOTH, NONE, ALLOC(DEVICE, .allocated = out, .bytes = n), (void **, out), SIZE(n))
CALL(cudaMallocManaged, BOTH, NONE, ALLOC(MANAGED, .allocated = out, .bytes = n), (void **, out), SIZE(n), FLAGS)
CALL(cudaMallocPitch, BOTH, NONE, ALLOC(DEVICE, .allocated = out, .pitch = pitch, .bytes = h),
     (void **, out), (size_t *, pitch), SIZE(w), SIZE(h))
CALL(cudaMalloc3D, BOTH, NONE, ALLOC(DEVICE, .pitched = out, .bytes = extent.height * extent.depth),
     (struct cudaPitchedPtr *, out), (struct cudaExtent, extent))
CALL(cudaMallocArray, BOTH, NONE, ALLOC(DEVICE, .bytes = 0), OPAQUE(out), OPAQUE(format), SIZE(w), SIZE(h), FLAGS)
CALL(cudaMalloc3DArray, BOTH, NONE, ALLOC(DEVICE, .bytes = 0), OPAQUE(out), OPAQUE(format), (struct cudaExtent, extent), FLAGS)
CALL(cudaMallocMipmappedArray, BOTH, NONE, ALLOC(DEVICE, .bytes = 0),
     OPAQUE(out), OPAQUE(format), (struct cudaExtent, extent), (unsigned, levels), FLAGS)
CALL(cudaMallocAsync, BOTH, _ptsz, ALLOC(DEVICE, .allocated = out, .bytes = n, .async = true, .stream = stream),
     (void **, out), SIZE(n), STREAM)
CALL(cudaMallocFromPoolAsync, BOTH, _ptsz, ALLOC(DEVICE, .allocated = out, .bytes = n, .async = true, .stream = stream),
     (void **, out), SIZE(n), OPAQUE(pool), STREAM)
CALL(cudaMallocHost, BOTH, NONE, ALLOC(PINNED, .allocated = out, .bytes = n), (void **, out), SIZE(n))
CALL(cudaHostAlloc, BOTH, NONE, ALLOC(PINNED, .allocated = out, .bytes = n), (void **, out), SIZE(n), FLAGS)
CALL(cudaHostRegister, BOTH, NONE, ALLOC(PINNED, .dst = dst, .bytes = n), DST, SIZE(n), FLAGS)
CALL(cudaFree, BOTH, NONE, FREE(DEVICE, .dst = dst), DST)
CALL(cudaFreeArray, BOTH, NONE, FREE(DEVICE, .dst = dst), DST)
CALL(cudaFreeMipmappedArray, BOTH, NONE, FREE(DEVICE, .dst = dst), DST)
CALL(cudaFreeAsync, BOTH, _ptsz, FREE(DEVICE, .dst = dst, .async = true, .stream = stream), DST, STREAM)
CALL(cudaFreeHost, BOTH, NONE, FREE(PINNED, .dst = dst), DST)
CALL(cudaHostUnregister, BOTH, NONE, FREE(PINNED, .dst = dst), DST)

/* Graphs. */
CALL(cudaStreamBeginCapture, BOTH, _ptsz, (.action = CALL_BEGIN_CAPTURE, .stream = stream), STREAM, (int, mode))
CALL(cudaStreamBeginCaptureToGraph, BOTH, _ptsz, (.action = CALL_BEGIN_CAPTURE, .stream = stream),
     STREAM, OPAQUE(graph), OPAQUE(dependencies), OPAQUE(edges), SIZE(n), (int, mode))
CALL(cudaStreamEndCapture, BOTH, _ptsz, (.action = CALL_END_CAPTURE, .stream = stream, .result = out), STREAM, (void **, out))
#define INSTANTIATE (.action = CALL_INSTANTIATE, .graph = graph, .result = out), (void **, out), OPAQUE(graph)
CALL(cudaGraphInstantiate, BOTH, NONE, INSTANTIATE, (unsigned long long, flags))
CALL(cudaGraphInstantiateWithFlags, BOTH, NONE, INSTANTIATE, (unsigned long long, flags))
CALL(cudaGraphInstantiateWithParams, BOTH, _ptsz, INSTANTIATE, OPAQUE(parameters))
CALL(cudaGraphExecUpdate, BOTH, NONE, (.action = CALL_INSTANTIATE, .graph = graph, .result = &executable, .may_fail = true),
     (void *, executable), OPAQUE(graph), OPAQUE(details))
CALL(cudaGraphClone, BOTH, NONE, (.action = CALL_CLONE_GRAPH, .graph = graph, .result = out), (void **, out), OPAQUE(graph))
CALL(cudaGraphDestroy, BOTH, NONE, (.action = CALL_DESTROY_GRAPH, .graph = graph, .may_fail = true), OPAQUE(graph))
CALL(cudaGraphExecDestroy, BOTH, NONE, (.action = CALL_DESTROY_EXECUTABLE, .graph = graph, .may_fail = true), OPAQUE(graph))

/* These hand out the driver's functions, of the version that is asked for or else the runtime's. */
#define ENTRY_POINT(version) \
    (.action = CALL_GET_ENTRY_POINT, .may_fail = true, .request = &(struct entry_point_request){symbol, out, version, flags}), \
    (const char *, symbol), (void **, out)
#define SEARCH (unsigned long long, flags), OPAQUE(status)
CALL(cudaGetDriverEntryPoint, V12, _ptsz, ENTRY_POINT(12000), SEARCH)
CALL(cudaGetDriverEntryPoint, V13, _ptsz, ENTRY_POINT(13000), SEARCH)
CALL(cudaGetDriverEntryPointByVersion, BOTH, _ptsz, ENTRY_POINT(version), (unsigned, version), SEARCH)

/* This call tells a job that only asked whether there is a GPU from one whose CUDA runtime the
 * recorder cannot see. */
CALL(cudaGetDeviceCount, BOTH, NONE, (.action = CALL_QUERY_DEVICES), (int *, count))

#define DESCRIBE_DEVICE \
    (.action = CALL_DESCRIBE_DEVICE, .may_fail = true, .description = properties, .device = device), \
    (struct cudaDeviceProp *, properties), (int, device)
CALL(cudaGetDeviceProperties_v2, V12, NONE, DESCRIBE_DEVICE)
CALL(cudaGetDeviceProperties, V13, NONE, DESCRIBE_DEVICE)

// clang-format on

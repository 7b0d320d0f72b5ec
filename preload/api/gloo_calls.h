/* The collectives of c10d::ProcessGroupGloo, by mangled name:
 *
 *   F(name, symbol, the argument that gives its size, that argument's shape, event flags)
 *
 * The size is one rank's share. Some have two symbols, for older and newer releases. */
#pragma once

// clang-format off
#define GLOO "_ZN4c10d16ProcessGroupGloo"
#define GLOO_LIST "ERSt6vectorIN2at6TensorESaIS3_EE"
#define GLOO_LISTS "ERSt6vectorIS1_IN2at6TensorESaIS3_EESaIS5_EERS5_"
#define GLOO_PAIR "ERN2at6TensorES3_"

#define GLOO_ALL_REDUCE GLOO "9allreduce" GLOO_LIST "RKNS_16AllreduceOptionsE"
#define GLOO_ALL_GATHER_BASE GLOO "15_allgather_base" GLOO_PAIR "RKNS_16AllgatherOptionsE"
#define GLOO_ALL_GATHER_SINGLE GLOO "17all_gather_single" GLOO_PAIR "RKNS_16AllgatherOptionsE"

#define GLOO_CALLS(F) \
    F(allreduce, GLOO_ALL_REDUCE, 0, LIST, 0) \
    F(allreduce_coalesced, GLOO "19allreduce_coalesced" GLOO_LIST "RKNS_25AllreduceCoalescedOptionsE", 0, LIST, 0) \
    F(allreduce_sparse, GLOO "16allreduce_sparse" GLOO_LIST "RKNS_16AllreduceOptionsE", 0, LIST, 0) \
    F(broadcast, GLOO "9broadcast" GLOO_LIST "RKNS_16BroadcastOptionsE", 0, LIST, 0) \
    F(reduce, GLOO "6reduce" GLOO_LIST "RKNS_13ReduceOptionsE", 0, LIST, 0) \
    F(barrier, GLOO "7barrierERKNS_14BarrierOptionsE", 0, NONE, 0) \
    F(send, GLOO "4send" GLOO_LIST "ii", 0, LIST, 0) \
    F(recv, GLOO "4recv" GLOO_LIST "ii", 0, LIST, 0) \
    F(recvAnysource, GLOO "13recvAnysource" GLOO_LIST "i", 0, LIST, 0) \
    F(alltoall, GLOO "8alltoall" GLOO_LIST "S6_RKNS_15AllToAllOptionsE", 1, LIST, EVENT_SHARDED) \
    F(alltoall_base, GLOO "13alltoall_base" GLOO_PAIR "RSt6vectorIlSaIlEES7_RKNS_15AllToAllOptionsE", 1, TENSOR, EVENT_SHARDED) \
    F(all_to_all_single, GLOO "17all_to_all_single" GLOO_PAIR "RSt6vectorIlSaIlEES7_RKNS_15AllToAllOptionsE", 1, TENSOR, EVENT_SHARDED) \
    F(gather, GLOO "6gather" GLOO_LISTS "RKNS_13GatherOptionsE", 1, LIST, EVENT_SHARDED) \
    F(scatter, GLOO "7scatter" GLOO_LIST "RS1_IS5_SaIS5_EERKNS_14ScatterOptionsE", 0, LIST, EVENT_SHARDED) \
    F(allgather, GLOO "9allgather" GLOO_LISTS "RKNS_16AllgatherOptionsE", 1, LIST, EVENT_SHARDED) \
    F(allgather_coalesced, GLOO "19allgather_coalesced" GLOO_LISTS "RKNS_16AllgatherOptionsE", 1, LIST, EVENT_SHARDED) \
    F(_allgather_base, GLOO_ALL_GATHER_BASE, 1, TENSOR, EVENT_SHARDED) \
    F(all_gather_single, GLOO_ALL_GATHER_SINGLE, 1, TENSOR, EVENT_SHARDED) \
    F(allgather_into_tensor_coalesced, GLOO "31allgather_into_tensor_coalesced" GLOO_LIST "S6_RKNS_16AllgatherOptionsE", 1, LIST, EVENT_SHARDED) \
    F(all_gather_single_coalesced, GLOO "27all_gather_single_coalesced" GLOO_LIST "S6_RKNS_16AllgatherOptionsE", 1, LIST, EVENT_SHARDED) \
    F(reduce_scatter, GLOO "14reduce_scatter" GLOO_LIST "RS1_IS5_SaIS5_EERKNS_20ReduceScatterOptionsE", 0, LIST, EVENT_SHARDED) \
    F(_reduce_scatter_base, GLOO "20_reduce_scatter_base" GLOO_PAIR "RKNS_20ReduceScatterOptionsE", 0, TENSOR, EVENT_SHARDED) \
    F(reduce_scatter_single, GLOO "21reduce_scatter_single" GLOO_PAIR "RKNS_20ReduceScatterOptionsE", 0, TENSOR, EVENT_SHARDED) \
    F(reduce_scatter_tensor_coalesced, GLOO "31reduce_scatter_tensor_coalesced" GLOO_LIST "S6_RKNS_20ReduceScatterOptionsE", 0, LIST, EVENT_SHARDED) \
    F(reduce_scatter_single_coalesced, GLOO "31reduce_scatter_single_coalesced" GLOO_LIST "S6_RKNS_20ReduceScatterOptionsE", 0, LIST, EVENT_SHARDED)
// clang-format on

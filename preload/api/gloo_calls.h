/* The collectives of c10d::ProcessGroupGloo, by mangled name:
 *
 *   F(name, symbol, the argument that gives its size, that argument's shape, operation)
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

#define GLOO_CONSTRUCTOR GLOO "C1ERKN3c1013intrusive_ptrINS_5StoreENS1_6detail34intrusive_target_default_null_typeIS3_EEEEiiNS2_INS0_7OptionsENS5_ISA_EEEE"
#define PREFIX_STORE_CONSTRUCTOR "_ZN4c10d11PrefixStoreC1ENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEN3c1013intrusive_ptrINS_5StoreENS7_6detail34intrusive_target_default_null_typeIS9_EEEE"

#define GLOO_CALLS(F) \
    F(allreduce, GLOO_ALL_REDUCE, 0, LIST, ALL_REDUCE) \
    F(allreduce_coalesced, GLOO "19allreduce_coalesced" GLOO_LIST "RKNS_25AllreduceCoalescedOptionsE", 0, LIST, ALL_REDUCE) \
    F(allreduce_sparse, GLOO "16allreduce_sparse" GLOO_LIST "RKNS_16AllreduceOptionsE", 0, LIST, ALL_REDUCE) \
    F(broadcast, GLOO "9broadcast" GLOO_LIST "RKNS_16BroadcastOptionsE", 0, LIST, BROADCAST) \
    F(reduce, GLOO "6reduce" GLOO_LIST "RKNS_13ReduceOptionsE", 0, LIST, REDUCE) \
    F(barrier, GLOO "7barrierERKNS_14BarrierOptionsE", 0, NONE, BARRIER) \
    F(send, GLOO "4send" GLOO_LIST "ii", 0, LIST, SEND) \
    F(recv, GLOO "4recv" GLOO_LIST "ii", 0, LIST, RECEIVE) \
    F(recvAnysource, GLOO "13recvAnysource" GLOO_LIST "i", 0, LIST, RECEIVE) \
    F(alltoall, GLOO "8alltoall" GLOO_LIST "S6_RKNS_15AllToAllOptionsE", 1, LIST, ALL_TO_ALL) \
    F(alltoall_base, GLOO "13alltoall_base" GLOO_PAIR "RSt6vectorIlSaIlEES7_RKNS_15AllToAllOptionsE", 1, TENSOR, ALL_TO_ALL) \
    F(all_to_all_single, GLOO "17all_to_all_single" GLOO_PAIR "RSt6vectorIlSaIlEES7_RKNS_15AllToAllOptionsE", 1, TENSOR, ALL_TO_ALL) \
    F(gather, GLOO "6gather" GLOO_LISTS "RKNS_13GatherOptionsE", 1, LIST, GATHER) \
    F(scatter, GLOO "7scatter" GLOO_LIST "RS1_IS5_SaIS5_EERKNS_14ScatterOptionsE", 0, LIST, SCATTER) \
    F(allgather, GLOO "9allgather" GLOO_LISTS "RKNS_16AllgatherOptionsE", 1, LIST, ALL_GATHER) \
    F(allgather_coalesced, GLOO "19allgather_coalesced" GLOO_LISTS "RKNS_16AllgatherOptionsE", 1, LIST, ALL_GATHER) \
    F(_allgather_base, GLOO_ALL_GATHER_BASE, 1, TENSOR, ALL_GATHER) \
    F(all_gather_single, GLOO_ALL_GATHER_SINGLE, 1, TENSOR, ALL_GATHER) \
    F(allgather_into_tensor_coalesced, GLOO "31allgather_into_tensor_coalesced" GLOO_LIST "S6_RKNS_16AllgatherOptionsE", 1, LIST, ALL_GATHER) \
    F(all_gather_single_coalesced, GLOO "27all_gather_single_coalesced" GLOO_LIST "S6_RKNS_16AllgatherOptionsE", 1, LIST, ALL_GATHER) \
    F(reduce_scatter, GLOO "14reduce_scatter" GLOO_LIST "RS1_IS5_SaIS5_EERKNS_20ReduceScatterOptionsE", 0, LIST, REDUCE_SCATTER) \
    F(_reduce_scatter_base, GLOO "20_reduce_scatter_base" GLOO_PAIR "RKNS_20ReduceScatterOptionsE", 0, TENSOR, REDUCE_SCATTER) \
    F(reduce_scatter_single, GLOO "21reduce_scatter_single" GLOO_PAIR "RKNS_20ReduceScatterOptionsE", 0, TENSOR, REDUCE_SCATTER) \
    F(reduce_scatter_tensor_coalesced, GLOO "31reduce_scatter_tensor_coalesced" GLOO_LIST "S6_RKNS_20ReduceScatterOptionsE", 0, LIST, REDUCE_SCATTER) \
    F(reduce_scatter_single_coalesced, GLOO "31reduce_scatter_single_coalesced" GLOO_LIST "S6_RKNS_20ReduceScatterOptionsE", 0, LIST, REDUCE_SCATTER)
// clang-format on

/* The functions through which PyTorch's settings are set and read, by mangled name. The setters are
 * interposed. None of the getters can throw. */
#pragma once

#include "api/torch_symbols.h"

// clang-format off
/* The plain switches of at::Context: (the setting, its setter, its getter). */
#define TORCH_SWITCHES(ROW) \
    ROW(CUDNN_ENABLED, "_ZN2at7Context19setUserEnabledCuDNNEb", "_ZNK2at7Context16userEnabledCuDNNEv") \
    ROW(CUDNN_BENCHMARK, "_ZN2at7Context17setBenchmarkCuDNNEb", "_ZNK2at7Context14benchmarkCuDNNEv") \
    ROW(CUDNN_DETERMINISTIC, "_ZN2at7Context21setDeterministicCuDNNEb", "_ZNK2at7Context18deterministicCuDNNEv") \
    ROW(DETERMINISTIC, "_ZN2at7Context26setDeterministicAlgorithmsEbb", "_ZNK2at7Context23deterministicAlgorithmsEv") \
    ROW(FLASH_ATTENTION, "_ZN2at7Context14setSDPUseFlashEb", "_ZNK2at7Context19userEnabledFlashSDPEv") \
    ROW(EFFICIENT_ATTENTION, "_ZN2at7Context21setSDPUseMemEfficientEb", "_ZNK2at7Context26userEnabledMemEfficientSDPEv") \
    ROW(CUDNN_ATTENTION, "_ZN2at7Context14setSDPUseCuDNNEb", "_ZNK2at7Context19userEnabledCuDNNSDPEv") \
    ROW(MATH_ATTENTION, "_ZN2at7Context13setSDPUseMathEb", "_ZNK2at7Context18userEnabledMathSDPEv")

#define TORCH_GLOBAL_CONTEXT "_ZN2at13globalContextEv"

/* The older getters of TF32 throw if a job mixes the old and the new way to set it. */
#define TORCH_FLOAT32_PRECISION "_ZNK2at7Context16float32PrecisionENS_14Float32BackendENS_9Float32OpE"
#define TORCH_SET_FLOAT32_PRECISION "_ZN2at7Context19setFloat32PrecisionENS_14Float32BackendENS_9Float32OpENS_16Float32PrecisionE"
#define TORCH_SET_MATMUL_PRECISION "_ZN2at7Context25setFloat32MatmulPrecisionERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
#define TORCH_SET_CUBLAS_TF32 "_ZN2at7Context18setAllowTF32CuBLASEb"
#define TORCH_SET_CUDNN_TF32 "_ZN2at7Context17setAllowTF32CuDNNEb"

#define TORCH_AUTOCAST_ENABLED "_ZN2at8autocast19is_autocast_enabledEN3c1010DeviceTypeE"
#define TORCH_AUTOCAST_TYPE "_ZN2at8autocast18get_autocast_dtypeEN3c1010DeviceTypeE"
#define TORCH_SET_AUTOCAST_ENABLED "_ZN2at8autocast20set_autocast_enabledEN3c1010DeviceTypeEb"
#define TORCH_SET_AUTOCAST_TYPE "_ZN2at8autocast18set_autocast_dtypeEN3c1010DeviceTypeENS1_10ScalarTypeE"

/* torch::autograd::AnomalyMode::_enabled, and the function of torch._C that sets it. */
#define TORCH_ANOMALY_FLAG "_ZN5torch8autograd11AnomalyMode8_enabledE"
#define TORCH_ANOMALY_BINDING "set_anomaly_enabled"
#define TORCH_ADD_METHODS "_Z24THPUtils_addPyMethodDefsRSt6vectorI11PyMethodDefSaIS0_EEPKS0_"

/* Of c10d::Reducer. The constructor calls the first if it is to look for unused parameters, and so
 * does set_static_graph. The last is not interposed. */
#define TORCH_DDP_TRACK_USE "_ZN4c10d7Reducer25initialize_local_used_mapEv"
#define TORCH_DDP_MARK_READY "_ZN4c10d7Reducer19mark_variable_readyEm"
#define TORCH_DDP_FINDS_UNUSED "_ZN4c10d7Reducer25dynamic_graph_find_unusedEv"

/* Members of at::Float32Backend, Float32Op and Float32Precision, and of c10::ScalarType. */
enum {
    TORCH_BACKEND_CUDA = 1,
    TORCH_OP_CONV = 1,
    TORCH_OP_MATMUL = 3,
    TORCH_PRECISION_TF32 = 2,
    TORCH_TYPE_FLOAT16 = 5,
    TORCH_TYPE_FLOAT32 = 6,
    TORCH_TYPE_BFLOAT16 = 15,
};
// clang-format on

enum {
    PYTHON_TAKES_TUPLE_AND_KEYWORDS = 3 /* METH_VARARGS | METH_KEYWORDS */
};

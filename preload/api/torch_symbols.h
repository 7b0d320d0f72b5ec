/* The functions of PyTorch that are interposed, by mangled name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TORCH_CPU_LIBRARY "libtorch_cpu.so"
#define TORCH_CUDA_LIBRARY "libtorch_cuda.so"
#define TORCH_PYTHON_LIBRARY "libtorch_python.so"
#define TORCH_C10_LIBRARY "libc10.so"
#define TORCH_C10_CUDA_LIBRARY "libc10_cuda.so"

#define CXX_LIBRARY "libstdc++.so.6"
#define CXX_NEW "_Znwm" /* operator new(size_t) */

/* torch::autograd::Engine::execute. Newer releases have one more flag. */
#define TORCH_ENGINE_EXECUTE                                                                   \
    "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_" \
    "EEbbbS7_"
#define TORCH_ENGINE_EXECUTE_FLAGGED TORCH_ENGINE_EXECUTE "b"

/* torch::autograd::AccumulateGrad::apply */
#define TORCH_ACCUMULATE_GRAD \
    "_ZN5torch8autograd14AccumulateGrad5applyEOSt6vectorIN2at6TensorESaIS4_EE"

/* torch::autograd::SavedVariable's constructor, from a tensor */
#define TORCH_SAVE_TENSOR "_ZN5torch8autograd13SavedVariableC1ERKN2at6TensorEbb"

/* torch::autograd::impl::bump_version: a tensor is about to be written in place, or just was. */
#define TORCH_BUMP_VERSION "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE"

/* These are not interposed. The recorder uses them to read a tensor. */
#define TORCH_GET_NUMEL "aoti_torch_get_numel"
#define TORCH_GET_SIZES "aoti_torch_get_sizes"
#define TORCH_GET_TYPE "aoti_torch_get_dtype"
#define TORCH_REQUIRES_GRAD "_ZNK3c1010TensorImpl13requires_gradEv"
#define TORCH_IS_LEAF "_ZNK2at10TensorBase7is_leafEv"
#define TORCH_UNDEFINED_TENSOR "_ZN3c1019UndefinedTensorImpl10_singletonE"

/* torch::autograd::profiler::record_function_enter_new */
#define TORCH_RANGE_ENTER                                                                       \
    "_ZN5torch8autograd8profiler25record_function_enter_newERKNSt7__cxx1112basic_stringIcSt11c" \
    "har_traitsIcESaIcEEERKSt8optionalIS7_E"

/* at::RecordFunction::end */
#define TORCH_RANGE_END "_ZN2at14RecordFunction3endEv"

/* at::RecordFunction::before */
#define TORCH_RANGE_BEGIN                                                                         \
    "_ZN2at14RecordFunction6beforeESt7variantIJSt17basic_string_viewIcSt11char_traitsIcEESt17ref" \
    "erence_wrapperIKN3c1014FunctionSchemaEEEEl"

/* These are not interposed. The recorder uses them to be told of operators, and to read those. */
#define TORCH_ADD_CALLBACK "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE"
#define TORCH_REMOVE_CALLBACK "_ZN2at14removeCallbackEm"
#define TORCH_RANGE_NEW "_ZN2at14RecordFunctionC1ENS_11RecordScopeE"
#define TORCH_RANGE_DESTROY "_ZN2at14RecordFunctionD1Ev"
#define TORCH_RANGE_NAME "_ZNK2at14RecordFunction4nameEv"
#define TORCH_RANGE_OVERLOAD "_ZNK2at14RecordFunction13overload_nameEv"
#define TORCH_RANGE_INPUT_COUNT "_ZNK2at14RecordFunction10num_inputsEv"
#define TORCH_RANGE_OUTPUT_COUNT "_ZNK2at14RecordFunction11num_outputsEv"
#define TORCH_RANGE_THREAD "_ZN2at14RecordFunction15currentThreadIdEv"
#define TORCH_IS_INT_LIST "_ZNK3c106IValue9isIntListEv"
#define TORCH_INT_TYPE "_ZN3c107IntType3getEv"
#define TORCH_BOOL_TYPE "_ZN3c108BoolType3getEv"
#define TORCH_GRAD_ENABLED "_ZN3c108GradMode10is_enabledEv"

/* c10::monitor::WaitCounterHandle's constructor, start and stop */
#define TORCH_COUNTER_NEW \
    "_ZN3c107monitor17WaitCounterHandleC1ESt17basic_string_viewIcSt11char_traitsIcEE"
#define TORCH_COUNTER_START "_ZN3c107monitor17WaitCounterHandle5startEv"
#define TORCH_COUNTER_STOP "_ZN3c107monitor17WaitCounterHandle4stopERKNS_11SmallVectorIlLj6EEE"

/* c10::LogAPIUsage: the first use of a feature. */
#define TORCH_LOG_USAGE \
    "_ZN3c1011LogAPIUsageERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"

/* c10::reportMemoryUsageToProfiler: every tensor allocation (size > 0) and free (size < 0). */
#define TORCH_REPORT_MEMORY "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

/* at::cuda::detail::getDefaultCUDAGenerator. Python calls it, with the GIL, as it starts CUDA. */
#define TORCH_CUDA_GENERATOR "_ZN2at4cuda6detail23getDefaultCUDAGeneratorEa"

/* at::CUDAGeneratorImpl::philox_cuda_state: every random kernel gets its seed and offset here. */
#define TORCH_PHILOX_STATE "_ZN2at17CUDAGeneratorImpl17philox_cuda_stateEm"

/* This is not interposed. It gives the calling thread's current stream. */
#define TORCH_CURRENT_STREAM "aoti_torch_get_current_cuda_stream"

/* c10::alloc_cpu: the memory of every CPU tensor. */
#define TORCH_ALLOC_CPU "_ZN3c109alloc_cpuEm"

/* c10::free_cpu */
#define TORCH_FREE_CPU "_ZN3c108free_cpuEPv"

/* torch::autograd::impl::set_gradient_edge: a tensor gets its grad_fn. */
#define TORCH_SET_GRADIENT_EDGE \
    "_ZN5torch8autograd4impl17set_gradient_edgeERKN2at6TensorENS0_4EdgeE"

/* torch::autograd::deleteNode in older releases, and Node's destructor in newer ones. Only those
 * have Node::release_resources, which is not interposed. */
#define TORCH_DELETE_NODE "_ZN5torch8autograd10deleteNodeEPNS0_4NodeE"
#define TORCH_DESTROY_NODE "_ZN5torch8autograd4NodeD2Ev"
#define TORCH_RELEASE_NODE "_ZN5torch8autograd4Node17release_resourcesEv"

/* c10d::Reducer::autograd_hook and finalize_backward: DDP's hooks. */
#define TORCH_DDP_HOOK "_ZN4c10d7Reducer13autograd_hookEm"
#define TORCH_DDP_FINALIZE "_ZN4c10d7Reducer17finalize_backwardEv"

/* c10d::Reducer::rebuild_buckets and ProcessGroupGloo::nextTag. They are not interposed. If they
 * are missing, the build has no DDP or gloo, and its missing hook points are not a gap. */
#define TORCH_HAS_DDP "_ZN4c10d7Reducer15rebuild_bucketsEv"
#define TORCH_HAS_GLOO "_ZN4c10d16ProcessGroupGloo7nextTagEv"

/* The first two words of a libstdc++ std::string. */
struct cxx_string {
    const char *data;
    size_t size;
};

/* The object that record_function makes holds its RecordFunction just after a reference count. */
static inline bool torch_range_is_in(const void *range, const void *holder)
{
    return (uintptr_t)range - (uintptr_t)holder < 64;
}

/* A std::vector of at::Tensor, each of which is one pointer. */
struct tensor_list {
    void **begin;
    void **end;
};

struct torch_device {
    int8_t type;
    int8_t index;
};

enum {
    TORCH_DEVICE_CUDA = 1
};

typedef void torch_report_memory_fn(void *block, int64_t size, uint64_t allocated,
                                    uint64_t reserved, struct torch_device device);

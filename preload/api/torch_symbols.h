/* The functions of PyTorch that are interposed, by mangled name. */
#pragma once

#include <stdint.h>

#define TORCH_CPU_LIBRARY "libtorch_cpu.so"
#define TORCH_C10_LIBRARY "libc10.so"

/* torch::autograd::Engine::execute. Newer releases have one more flag. */
#define TORCH_ENGINE_EXECUTE                                                                   \
    "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_" \
    "EEbbbS7_"
#define TORCH_ENGINE_EXECUTE_FLAGGED TORCH_ENGINE_EXECUTE "b"

/* torch::autograd::AccumulateGrad::apply */
#define TORCH_ACCUMULATE_GRAD \
    "_ZN5torch8autograd14AccumulateGrad5applyEOSt6vectorIN2at6TensorESaIS4_EE"

/* torch::autograd::profiler::record_function_enter_new */
#define TORCH_RANGE_ENTER                                                                       \
    "_ZN5torch8autograd8profiler25record_function_enter_newERKNSt7__cxx1112basic_stringIcSt11c" \
    "har_traitsIcESaIcEEERKSt8optionalIS7_E"

/* at::RecordFunction::end */
#define TORCH_RANGE_END "_ZN2at14RecordFunction3endEv"

/* c10::reportMemoryUsageToProfiler: every tensor allocation (size > 0) and free (size < 0). */
#define TORCH_REPORT_MEMORY "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

struct torch_device {
    int8_t type;
    int8_t index;
};

enum {
    TORCH_DEVICE_CUDA = 1
};

typedef void torch_report_memory_fn(void *block, int64_t size, uint64_t allocated,
                                    uint64_t reserved, struct torch_device device);

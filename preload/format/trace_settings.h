/* The switches and environment variables that decide how fast a job runs, and which GPU it has.
 *
 * A RECORD_SETTING gives a setting's value for the events that follow it. Examined steps have every
 * change that an event follows. Other steps have only a value that the setting never had before,
 * and the value that it has when the step ends. */
#pragma once

#include <assert.h>
#include <stdint.h>

#define SETTING_ON "on"
#define SETTING_OFF "off"

// clang-format off
/* (our name, its number on disk, its name in reports). A switch is SETTING_ON or SETTING_OFF, except
 * that autocast, when it is on, has the name of its type. */
#define SETTING_SWITCHES(ROW) \
    ROW(MATMUL_TF32, 1, "matmul_tf32") \
    ROW(CUDNN_TF32, 2, "cudnn_tf32") \
    ROW(AUTOCAST, 3, "autocast") \
    ROW(CUDNN_ENABLED, 4, "cudnn_enabled") \
    ROW(CUDNN_BENCHMARK, 5, "cudnn_benchmark") \
    ROW(CUDNN_DETERMINISTIC, 6, "cudnn_deterministic") \
    ROW(DETERMINISTIC, 7, "deterministic_algorithms") \
    ROW(ANOMALY_MODE, 8, "anomaly_mode") \
    ROW(FLASH_ATTENTION, 9, "flash_attention") \
    ROW(EFFICIENT_ATTENTION, 10, "efficient_attention") \
    ROW(CUDNN_ATTENTION, 11, "cudnn_attention") \
    ROW(MATH_ATTENTION, 12, "math_attention") \
    ROW(FIND_UNUSED, 13, "find_unused_parameters") \
    ROW(HAS_UNUSED, 14, "has_unused_parameters")

/* These are the only variables that are recorded. One that is unset again has an empty value. */
#define SETTING_VARIABLES(ROW) \
    ROW(NVIDIA_TF32_OVERRIDE, 15, "NVIDIA_TF32_OVERRIDE") \
    ROW(TORCH_TF32_OVERRIDE, 16, "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE") \
    ROW(LAUNCH_BLOCKING, 17, "CUDA_LAUNCH_BLOCKING") \
    ROW(ALLOC_CONF, 18, "PYTORCH_ALLOC_CONF") \
    ROW(CUDA_ALLOC_CONF, 19, "PYTORCH_CUDA_ALLOC_CONF") \
    ROW(NO_MEMORY_CACHING, 20, "PYTORCH_NO_CUDA_MEMORY_CACHING") \
    ROW(BLOCKING_WAIT, 21, "TORCH_NCCL_BLOCKING_WAIT") \
    ROW(DISTRIBUTED_DEBUG, 22, "TORCH_DISTRIBUTED_DEBUG")

enum setting_name {
#define SETTING_NUMBER(name, number, text) SETTING_##name = (number),
    SETTING_SWITCHES(SETTING_NUMBER)
    SETTING_VARIABLES(SETTING_NUMBER)
#undef SETTING_NUMBER
    SETTING_GPU_NAME = 23,
    SETTING_GPU_CAPABILITY = 24, /* as in "8.0" */
    SETTING_FIRST_OPTIMIZER = 25, /* it is set to SETTING_ON where that one is made */
    SETTING_COUNT
};
// clang-format on

enum setting_flag {
    /* It changed too often in this step, and is not known until its next record. */
    SETTING_IS_UNKNOWN = 1 << 0,
};

struct setting_record {
    uint32_t stack; /* where the job set it; 0 for a default, or if that is not known */
    uint16_t name;
    uint16_t flags;
};

static_assert(sizeof(struct setting_record) == 8, "on-disk layout");

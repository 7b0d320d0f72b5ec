#include "nulldev/runtime/cudart.h"
#include "nulldev/runtime/error_table.h"

static _Thread_local cudaError_t last_error;

/* The errors that this library returns. PyTorch and others match on some of these texts. */
static const struct error errors[] = {
    ERROR(cudaSuccess, "no error"),
    ERROR(cudaErrorInvalidValue, "invalid argument"),
    ERROR(cudaErrorMemoryAllocation, "out of memory"),
    ERROR(cudaErrorInvalidSymbol, "invalid device symbol"),
    ERROR(cudaErrorInvalidKernelImage, "device kernel image is invalid"),
    ERROR(cudaErrorFileNotFound, "file not found"),
    ERROR(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    ERROR(cudaErrorNoDevice, "no CUDA-capable device is detected"),
    ERROR(cudaErrorInvalidDevice, "invalid device ordinal"),
    ERROR(cudaErrorIllegalState, "the operation cannot be performed in the present state"),
    ERROR(cudaErrorNotReady, "device not ready"),
    ERROR(cudaErrorLaunchFailure, "unspecified launch failure"),
    ERROR(cudaErrorHostMemoryAlreadyRegistered, "the memory range is already mapped"),
    ERROR(cudaErrorHostMemoryNotRegistered, "the pointer is not in a registered memory region"),
    ERROR(cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"),
    ERROR(cudaErrorStreamCaptureInvalidated,
          "operation failed due to a previous error during capture"),
    ERROR(cudaErrorStreamCaptureUnmatched, "the capture was not initiated in this stream"),
    ERROR(cudaErrorNotSupported, NULL),
};

static const struct error *describe(cudaError_t code)
{
    static const struct error unknown = {cudaErrorUnknown, "unrecognized error code",
                                         "unrecognized error code"};
    const struct error *known = error_find(errors, LENGTH(errors), (int)code);
    return known ? known : &unknown;
}

cudaError_t fail(cudaError_t error)
{
    return last_error = error;
}

int library_refuse(const char *call, const void *caller)
{
    null_report_unimplemented(call, caller);
    return (int)fail(cudaErrorNotSupported);
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorName(cudaError_t error)
{
    return describe(error)->name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaErrorNotSupported ? null_refusal_message() : describe(error)->text;
}

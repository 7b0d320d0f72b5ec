/* The older API's layers, other than RNNs. None needs a workspace. */
#include "nulldev/cudnn/cudnn.h"

CREATE(cudnnCreateActivationDescriptor)
CREATE(cudnnCreateConvolutionDescriptor)
CREATE(cudnnCreateCTCLossDescriptor)
CREATE(cudnnCreateFilterDescriptor)
CREATE(cudnnCreateSpatialTransformerDescriptor)

COMPUTES(cudnnBatchNormalizationBackward, 11, 14, 15)
COMPUTES(cudnnBatchNormalizationBackwardEx, 14, 16, 20, 21)
COMPUTES(cudnnBatchNormalizationForwardInference, 7)
COMPUTES(cudnnBatchNormalizationForwardTraining, 7, 11, 12, 13, 14)
COMPUTES(cudnnBatchNormalizationForwardTrainingEx, 10, 14, 15, 16, 17)
COMPUTES(cudnnConvolutionBackwardData, 12)
COMPUTES(cudnnConvolutionBackwardFilter, 12)
COMPUTES(cudnnConvolutionBiasActivationForward, 17)
COMPUTES(cudnnConvolutionForward, 12)
COMPUTES(cudnnCTCLoss, 6, 8)
COMPUTES(cudnnCTCLoss_v8, 8, 10)
COMPUTES(cudnnSpatialTfGridGeneratorBackward, 3)
COMPUTES(cudnnSpatialTfGridGeneratorForward, 3)
COMPUTES(cudnnSpatialTfSamplerBackward, 7, 13)
COMPUTES(cudnnSpatialTfSamplerForward, 8)

#define NEEDS_NO_SPACE(name, ...)                     \
    int name(void *handle, __VA_ARGS__, size_t *size) \
    {                                                 \
        *size = 0;                                    \
        return CUDNN_STATUS_SUCCESS;                  \
    }

NEEDS_NO_SPACE(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, int mode, int operations,
               void *x, void *z, void *y, void *scale, void *activation)
NEEDS_NO_SPACE(cudnnGetBatchNormalizationBackwardExWorkspaceSize, int mode, int operations, void *x,
               void *y, void *dy, void *dz, void *dx, void *scale, void *activation)
NEEDS_NO_SPACE(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, int mode, int operations,
               void *activation, void *x)
NEEDS_NO_SPACE(cudnnGetCTCLossWorkspaceSize, void *x, void *dx, const int *labels,
               const int *label_lengths, const int *input_lengths, int algorithm, void *loss)
NEEDS_NO_SPACE(cudnnGetCTCLossWorkspaceSize_v8, int algorithm, void *loss, void *x, void *dx)

/* The three cudnnConvolution*AlgoPerf_t are alike. */
struct performance {
    int algorithm, status;
    float milliseconds;
    size_t workspace;
    int is_deterministic, math_type;
    int reserved[3];
};

static int offer_algorithm(int room, int *count, struct performance *results)
{
    if (room < 1)
        return CUDNN_STATUS_BAD_PARAM;
    *count = 1;
    *results = (struct performance){.algorithm = 1, .is_deterministic = 1};
    return CUDNN_STATUS_SUCCESS;
}

/* Each pass has two operands and a result. */
#define CONVOLUTION_PASS(pass)                                                                     \
    NEEDS_NO_SPACE(cudnnGetConvolution##pass##WorkspaceSize, void *a, void *b, void *convolution,  \
                   void *result, int algorithm)                                                    \
    int cudnnGetConvolution##pass##Algorithm_v7(void *handle, void *a, void *b, void *convolution, \
                                                void *result, int room, int *count,                \
                                                struct performance *results)                       \
    {                                                                                              \
        return offer_algorithm(room, count, results);                                              \
    }                                                                                              \
    int cudnnFindConvolution##pass##AlgorithmEx(                                                   \
        void *handle, void *a, void *a_data, void *b, void *b_data, void *convolution,             \
        void *result, void *result_data, int room, int *count, struct performance *results)        \
    {                                                                                              \
        return offer_algorithm(room, count, results);                                              \
    }

CONVOLUTION_PASS(Forward)
CONVOLUTION_PASS(BackwardData)
CONVOLUTION_PASS(BackwardFilter)

/* The calls of cuBLAS, cuBLASLt and cuDNN that queue work. Each counts as one launch, however many
 * kernels the library runs for it. Include with these defined:
 *
 *   CUBLAS(name, words)   CUDNN(name, words)   the work goes to the stream of the first argument
 *   CUBLAS_LT(name, words)                     the last argument is the stream
 *
 * `words` is the number of its parameters that are integers or pointers. */
// clang-format off

#define REAL_AND_COMPLEX(name, words) \
    CUBLAS(cublasS##name, words) CUBLAS(cublasD##name, words) CUBLAS(cublasC##name, words) CUBLAS(cublasZ##name, words)
#define WITH_HALF(name, words) REAL_AND_COMPLEX(name, words) CUBLAS(cublasH##name, words)

REAL_AND_COMPLEX(gemm_v2, 14)
CUBLAS(cublasHgemm, 14)
WITH_HALF(gemmBatched, 15)
WITH_HALF(gemmStridedBatched, 18)
CUBLAS(cublasSgemmEx, 17)
CUBLAS(cublasCgemmEx, 17)
CUBLAS(cublasGemmEx, 19)
CUBLAS(cublasGemmBatchedEx, 20)
CUBLAS(cublasGemmStridedBatchedEx, 23)
CUBLAS(cublasGemmGroupedBatchedEx, 20)
REAL_AND_COMPLEX(gemv_v2, 12)
REAL_AND_COMPLEX(geam, 13)
REAL_AND_COMPLEX(axpy_v2, 7)
REAL_AND_COMPLEX(scal_v2, 5)
REAL_AND_COMPLEX(trsm_v2, 12)
REAL_AND_COMPLEX(trsmBatched, 13)
REAL_AND_COMPLEX(gelsBatched, 12)
REAL_AND_COMPLEX(geqrfBatched, 8)
REAL_AND_COMPLEX(getrfBatched, 7)
REAL_AND_COMPLEX(getriBatched, 9)
REAL_AND_COMPLEX(getrsBatched, 11)
CUBLAS(cublasSdot_v2, 7)
CUBLAS(cublasDdot_v2, 7)
CUBLAS(cublasCdotc_v2, 7)
CUBLAS(cublasCdotu_v2, 7)
CUBLAS(cublasZdotc_v2, 7)
CUBLAS(cublasZdotu_v2, 7)
CUBLAS(cublasDotEx, 11)

CUBLAS_LT(cublasLtMatmul, 16)
CUBLAS_LT(cublasLtMatrixTransform, 11)

CUDNN(cudnnBackendExecute, 3)
CUDNN(cudnnConvolutionForward, 13)
CUDNN(cudnnConvolutionBiasActivationForward, 18)
CUDNN(cudnnConvolutionBackwardData, 13)
CUDNN(cudnnConvolutionBackwardFilter, 13)
CUDNN(cudnnConvolutionBackwardBias, 7)
CUDNN(cudnnBatchNormalizationForwardInference, 13)
CUDNN(cudnnBatchNormalizationForwardTraining, 15)
CUDNN(cudnnBatchNormalizationForwardTrainingEx, 23)
CUDNN(cudnnBatchNormalizationBackward, 18)
CUDNN(cudnnBatchNormalizationBackwardEx, 29)
CUDNN(cudnnRNNForward, 20)
CUDNN(cudnnRNNBackwardData_v8, 22)
CUDNN(cudnnRNNBackwardWeights_v8, 16)
CUDNN(cudnnCTCLoss, 13)
CUDNN(cudnnCTCLoss_v8, 13)
CUDNN(cudnnPoolingForward, 8)
CUDNN(cudnnPoolingBackward, 12)
CUDNN(cudnnActivationForward, 8)
CUDNN(cudnnActivationBackward, 12)
CUDNN(cudnnSoftmaxForward, 9)
CUDNN(cudnnSoftmaxBackward, 11)
CUDNN(cudnnSpatialTfGridGeneratorForward, 4)
CUDNN(cudnnSpatialTfGridGeneratorBackward, 4)
CUDNN(cudnnSpatialTfSamplerForward, 9)
CUDNN(cudnnSpatialTfSamplerBackward, 14)

// clang-format on

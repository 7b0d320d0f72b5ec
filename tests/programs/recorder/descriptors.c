/* Makes cuBLASLt's descriptors, which needs no GPU, and prints what the library kept. */
#include <cublasLt.h>
#include <stdio.h>

int main(void)
{
    cublasLtMatrixLayout_t layout;
    cublasLtMatmulDesc_t operation;
    int batch = 7, compute = 0;
    long long rows = 0;
    size_t size;
    if (cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, 5000000000, 3, 5000000000) ||
        cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F))
        return 1;
    cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
                                     sizeof batch);
    int failed =
        cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, NULL, 0);
    batch = 0;
    cublasLtMatrixLayoutGetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_ROWS, &rows, sizeof rows,
                                     &size);
    cublasLtMatrixLayoutGetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
                                     sizeof batch, &size);
    cublasLtMatmulDescGetAttribute(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, &compute,
                                   sizeof compute, &size);
    printf("%lld %d %d %s\n", rows, batch, compute, failed ? "refused" : "taken");
    return 0;
}

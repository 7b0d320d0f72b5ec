/* cuBLAS's own copies, which MAGMA uses to factorise on the host. Further arguments are streams. */
#include "nulldev/core/marks.h"
#include "nulldev/core/transfers.h"
#include "nulldev/math/arguments.h"
#include "nulldev/math/cublas_status.h"

struct matrix {
    int rows, columns, element_size;
};

/* A copy of uncomputed memory is refused, because the recorder does not see these calls and so
 * could not report it. */
static bool copy(struct matrix matrix, const char *from, int from_step, char *to, int to_step)
{
    size_t size = (size_t)matrix.element_size, bytes = (size_t)matrix.rows * size;
    for (int column = 0; matrix.rows > 0 && column < matrix.columns; column++) {
        if (!results_are_unused() && null_cause_of(from, bytes))
            return false;
        null_copy(to, from, bytes);
        from += (size_t)from_step * size;
        to += (size_t)to_step * size;
    }
    return true;
}

#define COPY(name, matrix)                                              \
    (copy(matrix, from, from_step, to, to_step) ? CUBLAS_STATUS_SUCCESS \
                                                : REFUSE(#name " of uncomputed memory"))

#define MATRIX_COPY(name)                                                                \
    int name(int rows, int columns, int size, const void *from, int from_step, void *to, \
             int to_step)                                                                \
    {                                                                                    \
        struct matrix matrix = {rows, columns, size};                                    \
        return COPY(name, matrix);                                                       \
    }

#define VECTOR_COPY(name)                                                                  \
    int name(int length, int size, const void *from, int from_step, void *to, int to_step) \
    {                                                                                      \
        struct matrix row = {1, length, size};                                             \
        return COPY(name, row);                                                            \
    }

MATRIX_COPY(cublasGetMatrix)
MATRIX_COPY(cublasGetMatrixAsync)
MATRIX_COPY(cublasSetMatrix)
MATRIX_COPY(cublasSetMatrixAsync)
VECTOR_COPY(cublasGetVector)
VECTOR_COPY(cublasGetVectorAsync)
VECTOR_COPY(cublasSetVector)
VECTOR_COPY(cublasSetVectorAsync)

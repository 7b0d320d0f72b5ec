/* The calls that keep operands, or tell the host of a result. exports/cusparse.txt has the rest. */
#include <library_types.h>
#include <stdlib.h>

#include "nulldev/core/device.h"
#include "nulldev/core/operations.h"
#include "nulldev/math/arguments.h"

enum {
    CUSPARSE_STATUS_SUCCESS = 0,
    CUSPARSE_STATUS_ALLOC_FAILED = 2,
    CUSPARSE_STATUS_INVALID_VALUE = 3,
    CUSPARSE_STATUS_NOT_SUPPORTED = 10,
};

REFUSES_WITH(CUSPARSE_STATUS_NOT_SUPPORTED)

const char *cusparseGetErrorString(int status)
{
    return status == CUSPARSE_STATUS_SUCCESS ? "success" : null_refusal_message();
}

const char *cusparseGetErrorName(int status)
{
    return status == CUSPARSE_STATUS_SUCCESS ? "CUSPARSE_STATUS_SUCCESS"
                                             : "CUSPARSE_STATUS_NOT_SUPPORTED";
}

int cusparseGetProperty(unsigned which, int *value)
{
    static const int version[] = {[MAJOR_VERSION] = 12, [MINOR_VERSION] = 5, [PATCH_LEVEL] = 0};
    if (which >= LENGTH(version))
        return CUSPARSE_STATUS_INVALID_VALUE;
    *value = version[which];
    return CUSPARSE_STATUS_SUCCESS;
}

static int create(struct operand **created, struct operand operand)
{
    *created = malloc(sizeof operand);
    if (!*created)
        return CUSPARSE_STATUS_ALLOC_FAILED;
    **created = operand;
    return CUSPARSE_STATUS_SUCCESS;
}

int cusparseCreateDnVec(struct operand **created, int64_t size, void *values)
{
    return create(created, (struct operand){.values = values});
}

int cusparseCreateDnMat(struct operand **created, int64_t rows, int64_t columns, int64_t stride,
                        void *values)
{
    return create(created, (struct operand){.values = values});
}

#define CREATE_SPARSE(name)                                                             \
    int name(struct operand **created, int64_t rows, int64_t columns, int64_t nonzeros, \
             void *first_indices, void *second_indices, void *values)                   \
    {                                                                                   \
        return create(created, (struct operand){values, rows, columns, nonzeros});      \
    }

CREATE_SPARSE(cusparseCreateCoo)
CREATE_SPARSE(cusparseCreateCsc)
CREATE_SPARSE(cusparseCreateCsr)

#define DESTROY(name)                   \
    int name(struct operand *operand)   \
    {                                   \
        free(operand);                  \
        return CUSPARSE_STATUS_SUCCESS; \
    }

DESTROY(cusparseDestroyDnMat)
DESTROY(cusparseDestroyDnVec)
DESTROY(cusparseDestroySpMat)

int cusparseCsrSetPointers(struct operand *matrix, void *offsets, void *indices, void *values)
{
    matrix->values = values;
    return CUSPARSE_STATUS_SUCCESS;
}

int cusparseSpMatGetSize(const struct operand *matrix, int64_t *rows, int64_t *columns,
                         int64_t *nonzeros)
{
    *rows = matrix->rows;
    *columns = matrix->columns;
    *nonzeros = matrix->nonzeros;
    return CUSPARSE_STATUS_SUCCESS;
}

/* The number of non-zeros in the result that the hook computed on the CPU. If this call was not the
 * operation's last, the hook resizes the output afterwards. */
static int64_t known_nonzeros(void)
{
    const struct null_operation *operation = null_current_operation();
    while (operation && operation->count < 0)
        operation = operation->outer;
    return operation ? operation->count : 0;
}

int cusparseSpGEMM_compute(void *handle, int a_operation, int b_operation, const void *alpha,
                           const void *a, const void *b, const void *beta, struct operand *product,
                           int type, int algorithm, void *plan, size_t *workspace_size)
{
    product->nonzeros = known_nonzeros();
    argument_size(__func__, workspace_size);
    return results_are_unused() ? CUSPARSE_STATUS_SUCCESS : REFUSE("cusparseSpGEMM_compute");
}

int cusparseXcsrgeam2Nnz(void *handle, int rows, int columns, void *a, int a_nonzeros,
                         void *a_offsets, void *a_indices, void *b, int b_nonzeros, void *b_offsets,
                         void *b_indices, void *sum, void *sum_offsets, int *nonzeros)
{
    *nonzeros = (int)known_nonzeros();
    return results_are_unused() ? CUSPARSE_STATUS_SUCCESS : REFUSE("cusparseXcsrgeam2Nnz");
}

#define ZERO_PIVOT(name)                                                       \
    int name(void *handle, void *analysis, int *position)                      \
    {                                                                          \
        *position = -1;                                                        \
        return results_are_unused() ? CUSPARSE_STATUS_SUCCESS : REFUSE(#name); \
    }

ZERO_PIVOT(cusparseXbsrsm2_zeroPivot)
ZERO_PIVOT(cusparseXbsrsv2_zeroPivot)

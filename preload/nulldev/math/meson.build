thin_libraries += [
  ['cublas', '12', '12', files('cublas.c'), true],
  ['cublas', '13', '13', files('cublas.c'), true],
  ['cublasLt', '12', '12', files('cublas_lt.c'), true],
  ['cublasLt', '13', '13', files('cublas_lt.c'), true],
]

# The second column is the SONAME's version, which is not always that of CUDA.
foreach row : [
  ['cublas', '12', '12', ['cublas.c', 'cublas_copies.c']],
  ['cublas', '13', '13', ['cublas.c', 'cublas_copies.c']],
  ['cublasLt', '12', '12', 'cublas_lt.c'],
  ['cublasLt', '13', '13', 'cublas_lt.c'],
  ['cufft', '11', '12', 'cufft.c'],
  ['cufft', '12', '13', 'cufft.c'],
  ['cusolver', '11', '12', 'cusolver.c'],
  ['cusolver', '12', '13', 'cusolver.c'],
  ['cusparse', '12', '13', 'cusparse.c'],
]
  thin_libraries += [[row[0], row[1], row[2], files(row[3], 'arguments.c'), true]]
endforeach

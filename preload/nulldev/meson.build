# The thin libraries define NVIDIA's functions: their prototypes and parameters are not ours.
null_args = ['-Wno-unused-parameter', '-Wno-missing-prototypes']
null_directory = library_directory / 'nulldev'

null_core = shared_library(
  'stalltrace-null',
  ['device.c', 'exit_pause.c', 'fresh_tensors.c', 'memory.c'],
  include_directories: preload_include,
  dependencies: [cuda_headers['13'], dl, threads],
  install: true,
  install_dir: null_directory,
)

cudart_sources = files(
  'cudart_device.c',
  'cudart_errors.c',
  'cudart_kernels.c',
  'cudart_memory.c',
  'cudart_pools.c',
  'cudart_streams.c',
)

nccl_sources = files(
  'nccl_calls.c',
  'nccl_collectives.c',
  'nccl_communicators.c',
  'nccl_reduce.c',
  'nccl_transport.c',
)

# name, SONAME version, CUDA headers, sources, whether its symbols carry a version
thin_libraries = [
  ['cudart', '12', '12', cudart_sources, true],
  ['cudart', '13', '13', cudart_sources, true],
  ['cuda', '1', '13', files('driver.c'), false],
  ['cublas', '12', '12', files('cublas.c'), true],
  ['cublas', '13', '13', files('cublas.c'), true],
  ['cublasLt', '12', '12', files('cublas_lt.c'), true],
  ['cublasLt', '13', '13', files('cublas_lt.c'), true],
  ['cupti', '12', '12', files('cupti.c'), true],
  ['cupti', '13', '13', files('cupti.c'), true],
  ['cudnn', '9', '13', files('cudnn.c'), true],
  ['nccl', '2', '13', nccl_sources, false],
]

stub_generator = generator(
  python,
  arguments: [meson.current_source_dir() / 'generate_stubs.py', '@INPUT@', '@OUTPUT@'],
  output: '@BASENAME@_stubs.c',
)

null_libraries = {}
foreach row : thin_libraries
  soname = 'lib@0@.so.@1@'.format(row[0], row[1])
  # Target names must differ, and the suffix is no part of them.
  prefix = row[1] == '12' ? '' : 'lib'
  null_libraries += {
    soname: shared_library(
      (prefix == '' ? 'lib' : '') + row[0] + '.so',
      [row[3], stub_generator.process('exports' / row[0] + '.txt')],
      name_prefix: prefix,
      name_suffix: row[1],
      c_args: null_args + ['-DCUBLAS_MAJOR=' + row[2]],
      # Calls within a library must not come back through the recorder. The default version of
      # a library's symbols is its SONAME, which is NVIDIA's convention too.
      link_args: ['-Wl,-Bsymbolic'] + (row[4] ? ['-Wl,--default-symver'] : []),
      include_directories: preload_include,
      dependencies: [cuda_headers[row[2]], dl, threads, cc.find_library('m')],
      link_with: null_core,
      install: true,
      install_dir: null_directory,
      install_rpath: '$ORIGIN',
    ),
  }
endforeach

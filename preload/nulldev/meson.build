# The thin libraries define NVIDIA's functions: their prototypes and parameters are not ours.
null_args = ['-Wno-unused-parameter', '-Wno-missing-prototypes']
null_directory = library_directory / 'nulldev'

# Each folder adds the state that libraries share to the core, and a row for each of its libraries:
# name, SONAME version, CUDA headers, sources, whether its symbols carry a version.
null_core_sources = []
thin_libraries = []
foreach folder : ['core', 'kernels', 'runtime', 'math', 'cudnn', 'nccl']
  subdir(folder)
endforeach

subdir('stalltrace_values')

null_core = shared_library(
  'stalltrace-null',
  null_core_sources,
  include_directories: preload_include,
  dependencies: [cuda_headers['13'], dl, threads],
  install: true,
  install_dir: null_directory,
)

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

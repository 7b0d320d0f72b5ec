project(
  'stalltrace',
  'c',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'buildtype=debugoptimized', 'warning_level=2'],
)

if host_machine.system() != 'linux' or host_machine.cpu_family() != 'x86_64'
  error('stalltrace runs on x86-64 Linux only')
endif

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wstrict-prototypes',
  '-Wvla',
  language: 'c',
)

python = find_program('python3')
threads = dependency('threads')
dl = cc.find_library('dl', required: false)
libunwind = dependency('libunwind')
library_directory = get_option('libdir') / 'stalltrace'

cuda_headers = {}
foreach major : ['12', '13']
  directory = get_option('cuda@0@_include'.format(major))
  if directory == ''
    directory = run_command('scripts/cuda-headers', major, check: true).stdout().strip()
  endif
  cuda_headers += {major: declare_dependency(compile_args: ['-isystem', directory])}
endforeach

subdir('preload')
subdir('analyzer')

analyzer_library = static_library(
  'analyzer',
  analyzer_sources,
  c_args: analyzer_args,
  include_directories: analyzer_include,
  dependencies: analyzer_dependencies,
)

stalltrace = executable(
  'stalltrace',
  cli_sources,
  c_args: analyzer_args,
  include_directories: analyzer_include,
  dependencies: analyzer_dependencies,
  link_with: analyzer_library,
  # An RPATH, unlike a RUNPATH, also serves the bundled libraries' own dependencies.
  link_args: ['-Wl,--disable-new-dtags'],
  build_rpath: '$ORIGIN/preload/lib',
  install: true,
)

# Makes the build folder whole on another machine: see scripts/gpu-check.
custom_target(
  'bundle',
  output: 'bundle.stamp',
  command: [
    find_program('scripts/bundle'),
    stalltrace,
    libunwind.get_variable(pkgconfig: 'libdir') / 'libunwind.so.8',
    '@OUTPUT@',
  ],
  depend_files: files(
    'examples/clipping_bug.py',
    'examples/clipping_fixed.py',
    'examples/workloads.py',
    'scripts/gpu-check',
  ),
  build_by_default: true,
)

check = dependency('check', required: get_option('tests'))
if check.found()
  subdir('tests')
endif

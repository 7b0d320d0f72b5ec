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

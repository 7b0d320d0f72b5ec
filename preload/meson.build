preload_include = include_directories('.')

# Everything under the interposers, which the unit tests link too.
recorder_sources = files(
  'core/config.c',
  'core/exports.c',
  'core/host_memory.c',
  'core/intern.c',
  'core/memory_map.c',
  'core/recorder.c',
  'core/trace_file.c',
  'core/warn.c',
  'scope/copies.c',
  'scope/coverage.c',
  'scope/events.c',
  'scope/steps.c',
  'scope/streams.c',
  'stack/evaluator.c',
  'stack/modules.c',
  'stack/python_code.c',
  'stack/python_frames.c',
  'stack/python_layout.c',
  'stack/python_runtime.c',
  'stack/stack.c',
  'stack/unwinder.c',
)

recorder_dependencies = [
  cuda_headers['13'],
  dl,
  threads,
  # Headers only: stack/unwinder.c says why it is not linked.
  libunwind.partial_dependency(compile_args: true, includes: true),
]

recorder = shared_library(
  'stalltrace',
  recorder_sources + files(
    'interpose/cuda_call.c',
    'interpose/cudart.c',
    'interpose/exceptions.c',
    'interpose/forward.c',
    'interpose/process.c',
    'interpose/step_at_nvtx.c',
    'interpose/step_at_python.c',
    'interpose/torch.c',
  ),
  c_args: ['-fexceptions'],
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'recorder.map',
    '-Wl,-z,now',
    '-Wl,-z,nodelete',
  ],
  link_depends: 'recorder.map',
  gnu_symbol_visibility: 'hidden',
  include_directories: preload_include,
  dependencies: recorder_dependencies,
  install: true,
  install_dir: library_directory,
)

install_headers('include/stalltrace.h')

subdir('nulldev')

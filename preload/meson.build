preload_include = include_directories('.')

# Everything under the interposers, which the unit tests link too.
recorder_sources = files(
  'core/address_set.c',
  'core/config.c',
  'core/elf_object.c',
  'core/exit_deadline.c',
  'core/exports.c',
  'core/fork_guard.c',
  'core/host_memory.c',
  'core/intern.c',
  'core/late_flush.c',
  'core/memory_map.c',
  'core/patch.c',
  'core/recorder.c',
  'core/trace_file.c',
  'core/warn.c',
  'scope/call_tree.c',
  'scope/copies.c',
  'scope/counted_calls.c',
  'scope/coverage.c',
  'scope/device_memory.c',
  'scope/events.c',
  'scope/graphs.c',
  'scope/groups.c',
  'scope/hook_tracer.c',
  'scope/hooks.c',
  'scope/host_allocs.c',
  'scope/null_device.c',
  'scope/polls.c',
  'scope/repeated_allocs.c',
  'scope/steps.c',
  'scope/streams.c',
  'scope/trace_plan.c',
  'stack/evaluator.c',
  'stack/modules.c',
  'stack/python_api.c',
  'stack/python_code.c',
  'stack/python_frames.c',
  'stack/python_hook.c',
  'stack/python_layout.c',
  'stack/python_name.c',
  'stack/python_parameters.c',
  'stack/python_runtime.c',
  'stack/stack.c',
  'stack/stack_room.c',
  'stack/unwinder.c',
  'stack/unwinder_greenlet.c',
  'stack/unwinder_pipe.c',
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
    'interpose/autograd_hooks.c',
    'interpose/collective.c',
    'interpose/cuda_call.c',
    'interpose/cuda_memory.c',
    'interpose/cudart.c',
    'interpose/exceptions.c',
    'interpose/forward.c',
    'interpose/gloo.c',
    'interpose/host_allocator.c',
    'interpose/loader.c',
    'interpose/nccl.c',
    'interpose/process.c',
    'interpose/python_watch.c',
    'interpose/step_at_nvtx.c',
    'interpose/step_at_python.c',
    'interpose/torch.c',
  ),
  c_args: ['-fexceptions'],
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'recorder.map',
    # interpose/loader.h says why.
    '-Wl,--wrap=dlopen,--wrap=dlsym,--wrap=dlvsym,--wrap=dlerror,--wrap=dl_iterate_phdr',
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

install_data('include/stalltrace.h', install_dir: include_directory)

subdir('nulldev')

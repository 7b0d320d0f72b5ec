values_directory = null_directory / 'stalltrace_values'

values_files = [
  '__init__.py',
  'caches.py',
  'call.h',
  'captured_call.h',
  'compiler.py',
  'constant_folding.py',
  'core.py',
  'hook.cpp',
  'host_tensors.h',
  'imports.py',
  'intrusion.py',
  'operations.py',
  'operators.h',
  'triton_kernels.py',
  'tuning.py',
  'twin_calls.py',
]
foreach name : values_files
  configure_file(input: name, output: name, copy: true, install_dir: values_directory)
endforeach

subdir('ttir')
subdir('twins')

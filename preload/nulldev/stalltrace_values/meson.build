values_directory = null_directory / 'stalltrace_values'

foreach name : ['__init__.py', 'compiler.py', 'hook.cpp', 'host_tensors.h', 'operations.py', 'twin_calls.py']
  configure_file(input: name, output: name, copy: true, install_dir: values_directory)
endforeach

foreach name : ['call.h', 'captured_call.h', 'operators.h']
  configure_file(input: name, output: name, copy: true, install_dir: values_directory)
endforeach

subdir('twins')

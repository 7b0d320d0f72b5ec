ttir_files = [
  '__init__.py',
  'blocks.py',
  'control.py',
  'conversions.py',
  'descriptors.py',
  'execution.py',
  'floats.py',
  'integers.py',
  'kernel.py',
  'memory.py',
  'reductions.py',
  'registry.py',
  'syntax.py',
]
foreach name : ttir_files
  configure_file(input: name, output: name, copy: true, install_dir: values_directory / 'ttir')
endforeach

foreach name : [
  '__init__.py',
  'attention.py',
  'layers.py',
  'recurrent.py',
  'registry.py',
  'sync_batch_norm.py',
]
  configure_file(input: name, output: name, copy: true, install_dir: values_directory / 'twins')
endforeach

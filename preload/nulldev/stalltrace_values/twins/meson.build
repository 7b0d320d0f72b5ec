foreach name : [
  '__init__.py',
  'attention.py',
  'ctc_loss.py',
  'grids.py',
  'layers.py',
  'recurrent.py',
  'recurrent_cells.py',
  'registry.py',
  'sync_batch_norm.py',
]
  configure_file(input: name, output: name, copy: true, install_dir: values_directory / 'twins')
endforeach

foreach name : [
  '__init__.py',
  'attention.py',
  'by_products.py',
  'ctc_loss.py',
  'grids.py',
  'integers.py',
  'layers.py',
  'linalg.py',
  'out_forms.py',
  'recurrent.py',
  'recurrent_cells.py',
  'registry.py',
  'sync_batch_norm.py',
]
  configure_file(input: name, output: name, copy: true, install_dir: values_directory / 'twins')
endforeach

foreach name : [
  '__init__.py',
  'registry.py',
]
  configure_file(input: name, output: name, copy: true, install_dir: values_directory / 'twins')
endforeach

iberty_file = run_command(cc.cmd_array(), '-print-file-name=libiberty.a', check: true)

custom_target(
  'wheel-bundle',
  output: ['stalltrace', 'lib', 'licenses'],
  command: [
    python,
    files('bundle.py'),
    ['--patchelf', find_program('patchelf')],
    ['--analyzer', stalltrace],
    ['--libunwind', libunwind_file],
    ['--static', iberty_file.stdout().strip()],
    ['--rpath', '$ORIGIN' / libraries_from_program / 'lib'],
    '@OUTDIR@',
  ],
  depend_files: 'notices.py',
  install: true,
  install_dir: [get_option('bindir'), library_directory, share_directory / 'doc/stalltrace'],
)

# Both come from the program's own --help, so they cannot fall behind it.
foreach row : [
  ['manual', 'stalltrace.1', 'stalltrace.1.in', man_directory / 'man1'],
  ['completion', 'stalltrace', 'completion.bash', share_directory / 'bash-completion/completions'],
]
  custom_target(
    row[0],
    input: row[2],
    output: row[1],
    command: [python, files('from_help.py'), stalltrace, row[0], '@INPUT@', '@OUTPUT@'],
    install: true,
    install_dir: row[3],
  )
endforeach

if is_wheel
  subdir('bundle')
endif

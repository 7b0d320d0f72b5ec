fs = import('fs')

analyzer_dependencies = [
  dependency('glib-2.0', version: '>=2.70'),
  dependency('jansson'),
  cc.find_library('bfd', has_headers: 'libiberty/demangle.h'),
  cc.find_library('iberty'),
]

# The compiler does not report what .incbin reads, so a digest in the flags forces the rebuild.
embedded_files = ['classify/default.rules', 'cli/doctor_probe.py']
embedded_digest = ''
foreach file : embedded_files
  fs.read(file)  # makes meson reconfigure when it changes
  embedded_digest += fs.hash(file, 'sha1').substring(0, 8)
endforeach

libraries_from_program = run_command(
  python,
  '-c',
  'import os, sys; print(os.path.relpath(*sys.argv[1:]))',
  get_option('prefix') / library_directory,
  get_option('prefix') / get_option('bindir'),
  check: true,
).stdout().strip()

analyzer_args = [
  '-DANALYZER_SOURCE_DIR="@0@"'.format(meson.current_source_dir()),
  '-DEMBEDDED_DIGEST=' + embedded_digest,
  '-DINSTALLED_LIBRARIES_FROM_PROGRAM="@0@"'.format(libraries_from_program),
  '-DSTALLTRACE_VERSION="@0@"'.format(meson.project_version()),
]

analyzer_include = [include_directories('.'), preload_include]

# Everything under the command line, which the unit tests link too.
analyzer_sources = files(
  'base/error.c',
  'base/sample.c',
  'base/text.c',
  'base/text_file.c',
  'classify/classify.c',
  'classify/operation.c',
  'classify/origin.c',
  'classify/rules.c',
  'detect/allocator_churn.c',
  'detect/analysis.c',
  'detect/collective_mismatch.c',
  'detect/collective_table.c',
  'detect/counted_calls.c',
  'detect/counters.c',
  'detect/detectors.c',
  'detect/explicit_sync.c',
  'detect/finding.c',
  'detect/folding.c',
  'detect/function_table.c',
  'detect/hook_scans.c',
  'detect/hook_table.c',
  'detect/job.c',
  'detect/memory_growth.c',
  'detect/memory_levels.c',
  'detect/memory_peak.c',
  'detect/notices.c',
  'detect/pageable_async_copy.c',
  'detect/per_hook_work.c',
  'detect/reduce_during_accumulation.c',
  'detect/repeated_gather.c',
  'detect/repeated_upload.c',
  'detect/sites.c',
  'detect/small_collectives.c',
  'detect/stack_totals.c',
  'detect/steady.c',
  'detect/sync_d2h_copy.c',
  'detect/sync_h2d_copy.c',
  'detect/uncomputed.c',
  'gate/accept.c',
  'gate/baseline_read.c',
  'gate/baseline_write.c',
  'gate/blame.c',
  'gate/config.c',
  'gate/gate.c',
  'gate/judge_budgets.c',
  'gate/judge_figures.c',
  'gate/judge_sites.c',
  'gate/measures.c',
  'gate/snapshot.c',
  'gate/statements.c',
  'model/blocking.c',
  'model/collectives.c',
  'model/memory.c',
  'model/naming.c',
  'model/paths.c',
  'model/roster.c',
  'model/roster_groups.c',
  'model/scopes.c',
  'model/stacks.c',
  'model/steps.c',
  'model/timeline.c',
  'model/uploads.c',
  'output/json.c',
  'output/json_collectives.c',
  'output/json_gate.c',
  'output/json_tables.c',
  'output/terminal.c',
  'output/text.c',
  'output/text_calls.c',
  'output/text_categories.c',
  'output/text_collectives.c',
  'output/text_finding.c',
  'output/text_gate.c',
  'output/text_memory.c',
  'symbols/names.c',
  'symbols/names_file.c',
  'symbols/object_file.c',
  'symbols/pytorch_version.c',
  'symbols/source_file.c',
  'trace/records.c',
  'trace/trace.c',
)

cli_sources = files(
  'cli/arguments.c',
  'cli/baseline.c',
  'cli/check.c',
  'cli/child.c',
  'cli/diff.c',
  'cli/doctor.c',
  'cli/formats.c',
  'cli/inputs.c',
  'cli/main.c',
  'cli/preload.c',
  'cli/preload_path.c',
  'cli/progress.c',
  'cli/report.c',
  'cli/report_options.c',
  'cli/run.c',
)

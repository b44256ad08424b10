cli_sources = files(
  'child.c',
  'cli.c',
  'diff.c',
  'export.c',
  'fail_on.c',
  'main.c',
  'report.c',
  'run.c',
  'selection.c',
)

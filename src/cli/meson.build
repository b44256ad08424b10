cli_sources = files(
  'child.c',
  'cli.c',
  'export.c',
  'fail_on.c',
  'main.c',
  'report.c',
  'run.c',
)

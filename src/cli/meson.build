cli_sources = files(
  'child.c',
  'cli.c',
  'export.c',
  'main.c',
  'report.c',
  'run.c',
)

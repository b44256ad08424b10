findings_sources = files(
  'analysis.c',
  'coverage.c',
  'finding.c',
  'totals.c',
)

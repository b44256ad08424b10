findings_sources = files(
  'analysis.c',
  'before_window.c',
  'coverage.c',
  'finding.c',
  'finding_ids.c',
  'totals.c',
  'verdicts.c',
  'wording.c',
)

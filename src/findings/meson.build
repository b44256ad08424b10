findings_sources = files(
  'analysis.c',
  'coverage.c',
  'finding.c',
  'finding_ids.c',
  'totals.c',
  'verdicts.c',
  'wording.c',
)

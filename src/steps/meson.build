steps_sources = files(
  'boundaries.c',
  'pattern.c',
  'step_tracker.c',
  'summary.c',
  'view.c',
)

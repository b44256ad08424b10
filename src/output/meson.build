output_sources = files(
  'describe.c',
  'diff_json.c',
  'diff_text.c',
  'diff_wording.c',
  'json_findings.c',
  'json_last_moments.c',
  'json_ranks.c',
  'json_report.c',
  'json_writer.c',
  'output_file.c',
  'overview.c',
  'steps_report.c',
  'terminal.c',
  'text_findings.c',
  'text_last_moments.c',
  'text_ranks.c',
  'text_report.c',
  'text_tables.c',
)

subdir('export')
subdir('page')

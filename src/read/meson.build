read_sources = files(
  'block_file.c',
  'dictionary.c',
  'folder.c',
  'head_records.c',
  'process.c',
  'recording.c',
  'recording_events.c',
  'runs.c',
  'trace.c',
)

unit_tests = executable('test_unit',
  'test_blocks.c',
  'test_containers.c',
  'test_linker.c',
  'test_native_stack.c',
  'test_pace.c',
  'test_polls.c',
  'test_ranks.c',
  'test_redact.c',
  'test_ring.c',
  'test_settings.c',
  'test_text.c',
  'recorder_fixture.c',
  dependencies: [analysis_dep, recorder_core_dep, dependency('criterion')])
test('unit', unit_tests, suite: 'unit', timeout: 300)

# A plain program, because Criterion does not run under ThreadSanitizer.
writer_stress = executable('writer_stress', 'writer_stress.c', 'recorder_fixture.c',
  dependencies: [analysis_dep, recorder_core_dep])
test('writer-stress', writer_stress, suite: ['unit', 'threads'], timeout: 300)

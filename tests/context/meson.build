test('ranges', executable('test_ranges', 'test_ranges.c',
  dependencies: [recorder_core_dep, dependency('criterion')]), suite: 'unit')

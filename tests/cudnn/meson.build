cudnn_tests = executable('test_cudnn',
  'deviceless.c', 'test_plan_text.c', 'test_real_plans.c',
  '../../src/link/cudnn_problem.c', '../../src/recorder/hooks/cudnn_plan.c',
  include_directories: '../../src',
  dependencies: [cuda_dep, dl_dep, dependency('criterion'), dependency('jansson')])

test('cudnn', cudnn_tests, suite: 'unit', timeout: 120,
  env: {'CUDNN_LIBRARY': cuda_root / 'lib/libcudnn.so.9'})

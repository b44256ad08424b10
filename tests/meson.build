subdir('cudnn')
subdir('python')
subdir('sim/libraries')
subdir('sim')

subdir('cudnn')
subdir('python')

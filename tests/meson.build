subdir('cudnn')

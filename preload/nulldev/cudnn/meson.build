thin_libraries += [['cudnn', '9', '13', files('cudnn.c'), true]]

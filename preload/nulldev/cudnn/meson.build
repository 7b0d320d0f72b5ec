cudnn_sources = files('cudnn.c', 'cudnn_backend.c', 'cudnn_layers.c', 'cudnn_rnn.c')

thin_libraries += [['cudnn', '9', '13', cudnn_sources, true]]

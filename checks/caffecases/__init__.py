"""Small Caffe and Caffe2 nets, and the scripts that run them in those frameworks' own environments."""

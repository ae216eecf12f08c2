"""Runs the net in each of the given folders, under the old Python that has Caffe."""

import sys

import caffe
import numpy as np

for folder in sys.argv[1:]:
    net = caffe.Net(folder + "/judged.prototxt", caffe.TEST, weights=folder + "/judged.caffemodel")
    for name, x in np.load(folder + "/inputs.npz").items():
        net.blobs[name].reshape(*x.shape)
        net.blobs[name].data[...] = x
    np.savez(folder + "/outputs.npz", **net.forward())

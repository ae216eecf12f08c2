"""Writes each net, with its inputs and Caffe2's outputs, to a folder in the given one.

It needs the old Python that has Caffe2.
"""

import sys
from pathlib import Path

import numpy as np
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace
from caffe2_nets import NETS, Op, Weight

FILLS = {"float32": "GivenTensorFill", "int32": "GivenTensorIntFill", "int64": "GivenTensorInt64Fill"}


def fill(name, weight):
    x, shape = weight.value, weight.value.shape
    if weight.scale:
        kind, values = ("Int8GivenTensorFill", x.tobytes()) if x.dtype == np.uint8 else ("Int8GivenIntTensorFill", x)
        return core.CreateOperator(
            kind, [], name, shape=shape, values=values, Y_scale=weight.scale, Y_zero_point=weight.zero
        )
    if x.dtype == np.uint8:
        return core.CreateOperator("GivenTensorByteStringToUInt8Fill", [], name, shape=shape, values=[x.tobytes()])
    return core.CreateOperator(FILLS[x.dtype.name], [], name, shape=shape, values=x.flatten())


def write(folder, ops):
    predict, init, feed, names = caffe2_pb2.NetDef(name="predict"), caffe2_pb2.NetDef(name="init"), {}, {}

    def add(x):
        if id(x) not in names:
            stem = f"{getattr(x, 'kind', 'x')}{len(names)}"
            names[id(x)] = [stem]
            if isinstance(x, Op):
                names[id(x)] += [f"{stem}_{i}" for i in range(1, x.results + x.spare)]
                predict.op.append(
                    core.CreateOperator(x.kind, [add(y)[0] for y in x.operands], names[id(x)], **x.arguments)
                )
            elif isinstance(x, Weight):
                init.op.append(fill(stem, x))
            else:
                feed[stem] = x
        return names[id(x)]

    for op in ops:
        predict.external_output.extend(add(op)[: op.results])
    workspace.ResetWorkspace()
    for name, x in feed.items():
        workspace.FeedBlob(name, x)
    for op in [*init.op, *predict.op]:
        workspace.RunOperatorOnce(op)
    folder.mkdir()
    (folder / "predict_net.pb").write_bytes(predict.SerializeToString())
    (folder / "init_net.pb").write_bytes(init.SerializeToString())
    (folder / "predict_net.pbtxt").write_text(str(predict))
    (folder / "init_net.pbtxt").write_text(str(init))
    np.savez(folder / "inputs.npz", **feed)
    np.savez(folder / "outputs.npz", **{name: workspace.FetchBlob(name) for name in predict.external_output})


for name, ops in NETS.items():
    write(Path(sys.argv[1]) / name, ops)

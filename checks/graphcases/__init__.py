"""Models of several nodes, each with several sets of inputs, for comparing nnc with ONNX Runtime."""

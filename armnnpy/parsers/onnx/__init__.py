"""The ONNX parser. It needs the `onnx` package, for the file format and the definitions of the operators."""

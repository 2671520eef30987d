"""Reads .tflite files. Nothing else in the package knows flatbuffers."""

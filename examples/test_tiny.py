"""A conformance test for a project's own suite: pytest examples/test_tiny.py"""


def test_the_export_conforms(onnx_conforms):
    onnx_conforms("tiny.py", runtime="ort")

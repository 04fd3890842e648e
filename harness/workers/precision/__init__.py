"""The jobs that make a float16 or int8 file with ONNX Runtime's tools, and that measure what each node costs."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

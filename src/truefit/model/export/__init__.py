"""Models as SQL and ONNX. Each formula is written once, on the operations of `algebra.py`."""

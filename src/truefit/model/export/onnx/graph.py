"""Arithmetic in ONNX. A value is a tensor of rows × 1, and NaN is missing."""

import json
from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

import truefit
from truefit.model.export.algebra import Algebra, Operand, Slot, Value
from truefit.model.export.plan import Plan

DOUBLE, INT64, STRING = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING
_OPSETS = {"": 20, "ai.onnx.ml": 2, "com.microsoft": 1}
_DOMAINS = {"LabelEncoder": "ai.onnx.ml", "Tokenizer": "com.microsoft"}
_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "^": "Pow", "AND": "And", "OR": "Or"}
_OPERATORS |= {
    "<": "Less",
    "<=": "LessOrEqual",
    ">": "Greater",
    ">=": "GreaterOrEqual",
    "=": "Equal",
}


class Graph(Algebra):
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.inputs: dict[str, Any] = {}
        self.nodes: list[Any] = []
        self._constants: list[TensorProto] = []
        self._known: dict[Any, Any] = {}
        names = [source.column for term in plan.terms for source in term.sources]
        self._prefix = "#"
        while any(name.startswith(self._prefix) for name in names):
            self._prefix += "#"
        self._count = 0

    # Nodes

    def fresh(self) -> Value:
        self._count += 1
        return Value(self, f"{self._prefix}{self._count}")

    def tensor(self, x: Any) -> Value:
        """Python's numbers are doubles, and its lists hold positions or sizes."""
        if isinstance(x, Value):
            return x
        array = np.asarray(x, {list: np.int64, str: object, int: float}.get(type(x)))
        key = (
            array.dtype,
            array.shape,
            tuple(array.flat) if array.dtype == object else array.tobytes(),
        )
        if key not in self._known:
            self._known[key] = self.fresh()
            self._constants.append(numpy_helper.from_array(array, self._known[key].code))
        return self._known[key]

    def several(self, operator: str, count: int, *inputs: Any, **attributes: Any) -> list[Value]:
        names = [self.tensor(x).code for x in inputs]
        key = operator, *names, repr(attributes)
        if key not in self._known:
            self._known[key] = outputs = [self.fresh() for _ in range(count)]
            domain, made = _DOMAINS.get(operator), [output.code for output in outputs]
            self.nodes.append(helper.make_node(operator, names, made, domain=domain, **attributes))
        return self._known[key]

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        return self.several(operator, 1, *inputs, **attributes)[0]

    def cast(self, x: Value, to: int = DOUBLE) -> Value:
        return self.node("Cast", x, to=to)

    def column(self, x: Value) -> Value:
        return self.node("Unsqueeze", x, [1])

    def flat(self, x: Value) -> Value:
        return self.node("Reshape", x, [-1])

    def input(self, name: str, kind: int, *width: int) -> Value:
        # A tensor has one name, so a column that is called like an output gets another.
        name = f"input_{name}" if name in ("prediction", "probabilities") else name
        self.inputs[name] = helper.make_tensor_value_info(name, kind, ["rows", *width])
        return Value(self, name)

    def zeros(self, *width: int) -> Value:
        rows = self.node("Shape", Value(self, next(iter(self.inputs))), end=1)
        return self.node(
            "Expand", 0.0, self.node("Concat", rows, list(width), axis=0) if width else rows
        )

    def refusing(self, wrong: Value, x: Value, message: str) -> Value:
        """x, unless a row is wrong. Runtimes name the node whose index is out of bounds."""
        count = self.node("ReduceSum", self.cast(wrong, INT64), keepdims=0)
        return x + self.node("Gather", np.zeros(1), count, name=f"truefit: {message}")

    # Arithmetic

    def binary(self, sign: str, left: Operand, right: Operand) -> Value:
        return self.node(_OPERATORS[sign], left, right)

    def call(self, function: str, x: Value) -> Value:
        return (
            x * x
            if function == "square"
            else self.node({"ln": "Log"}.get(function, function.title()), x)
        )

    def where(self, condition: Value, then: Any, otherwise: Any = np.nan) -> Value:
        return self.node("Where", condition, then, otherwise)

    def greatest(self, *values: Operand) -> Value:
        return self.node("Max", *values)

    def least(self, *values: Operand) -> Value:
        return self.node("Min", *values)

    def total(self, values: Sequence[Operand]) -> Value:
        """Two at a time, so that a runtime need not hold all of them."""
        total = self.tensor(values[0]) if len(values) > 1 else self.zeros(1) + values[0]
        return reduce(add, values[1:], total)

    def is_missing(self, x: Value) -> Value:
        return self.node("IsNaN", x)

    def fill(self, x: Value, filler: Operand) -> Value:
        return self.where(self.is_missing(x), filler, x)

    def pick(self, table: np.ndarray, index: Value) -> Value:
        return self.node("Gather", table.astype(float), self.cast(index, INT64))

    def rank(self, x: Value, edges: np.ndarray) -> Value:
        """By bisection."""
        steps = len(edges).bit_length()
        padded = np.r_[-np.inf, edges, np.full(2**steps - len(edges) - 1, np.inf)]
        rank = 0 * x
        for step in reversed(range(steps)):
            rank = self.where(x >= self.pick(padded, rank + 2**step), rank + 2**step, rank)
        return rank

    def first_greatest(self, values: Sequence[Value]) -> Value:
        return self.cast(self.node("ArgMax", self.node("Concat", *values, axis=1), axis=1))

    def sum_over(self, count: int, summand: Callable[[Value], Value]) -> Value:
        return self.node(
            "ReduceSum", summand(self.tensor(np.arange(count, dtype=float)[None])), [1]
        )

    def weigh(self, slots: Sequence[Slot], intercept: np.ndarray) -> list[Value]:
        """All scores at once."""
        total = self.zeros(1) + self.tensor(intercept.astype(float))
        if dense := [slot for slot in slots if slot.index is None]:
            values = self.node("Concat", *(slot.value for slot in dense), axis=1)
            total += self.node("MatMul", values, np.vstack([slot.weights for slot in dense]))
        for slot in slots:
            if slot.index is not None:
                rows = self.pick(slot.weights, self.flat(slot.index))
                total += rows if slot.value is None else slot.value * rows
        return self.split(total, len(intercept))

    def split(self, matrix: Value, width: int) -> list[Value]:
        return (
            self.several("Split", width, matrix, axis=1, num_outputs=width)
            if width > 1
            else [matrix]
        )

    # The model

    def finish(self, answers: list[Value]) -> ModelProto:
        classes, outputs = self.plan.classes, []

        def give(name: str, x: Value, kind: int, *width: int) -> None:
            self.nodes.append(helper.make_node("Identity", [x.code], [name]))
            outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *width]))

        if classes is None and len(answers) > 1:
            give("prediction", self.node("Concat", *answers, axis=1), DOUBLE, len(answers))
        elif classes is None:
            give("prediction", self.flat(answers[0]), DOUBLE)
        else:
            classes = np.array(classes.tolist())
            classes = classes if classes.dtype.kind in "bif" else classes.astype(str).astype(object)
            chosen = self.node("Gather", classes, self.cast(self.flat(answers[0]), INT64))
            give("prediction", chosen, helper.np_dtype_to_tensor_dtype(classes.dtype))
            if chances := answers[1:]:
                give("probabilities", self.node("Concat", *chances, axis=1), DOUBLE, len(chances))
        nodes, used = self._needed({output.name for output in outputs})
        constants = [constant for constant in self._constants if constant.name in used]
        graph = helper.make_graph(nodes, "truefit", list(self.inputs.values()), outputs, constants)
        graph.value_info.extend(  # tools cannot infer the type that a runtime's own operator gives
            helper.make_tensor_value_info(node.output[0], STRING, [None, None])
            for node in nodes
            if node.op_type == "Tokenizer"
        )
        domains = {node.domain for node in nodes}
        proto = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(d, v) for d, v in _OPSETS.items() if d in domains],
            ir_version=9,
            producer_name="truefit",
            producer_version=truefit.__version__,
        )
        if classes is not None:
            helper.set_model_props(proto, {"classes": json.dumps(classes.tolist())})
        return proto

    def _needed(self, used: set[str]) -> tuple[list[Any], set[str]]:
        nodes = []
        for node in reversed(self.nodes):
            if not used.isdisjoint(node.output):
                nodes.append(node)
                used.update(node.input)
        return nodes[::-1], used

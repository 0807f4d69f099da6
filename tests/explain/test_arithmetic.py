"""Advice that follows from the sizes in a message, and from the failing line."""

import pytest

from firstfault.explain import sizes, source

LIB = "/venv/lib/python3.12/site-packages"
LAYER = [
    "/app/model.py:64 forward | x = self.head(x.flatten(1))",
    f"{LIB}/torch/nn/modules/module.py:1 _call_impl",
    f"{LIB}/torch/nn/modules/linear.py:2 forward | return F.linear(input, self.weight, self.bias)",
]


@pytest.mark.parametrize(
    ("wanted", "got", "found"),
    [
        ("(None, 224, 224, 3)", "(8, 3, 224, 224)", {"order": "0, 2, 3, 1"}),
        ("[8]", "[8, 1]", {"more": "yes", "ones": "yes"}),
        ("[8, 10]", "[8]", {"fewer": "yes"}),
        ("[?,10]", "[32,7]", {"axis": "1", "a": "10", "b": "7", "last_axis": "yes"}),
        ("[3, 4]", "[5, 6]", {}),
        ("[3, 4]", "[3, 4]", {}),
    ],
)
def test_two_shapes_are_compared(wanted, got, found):
    assert sizes.compare_shapes(wanted, got, None) == found


def test_a_small_size_divides_a_large_one_by_chance():
    assert "factor" not in sizes.compare_sizes("100", "2")
    assert sizes.compare_sizes("12800", "128")["factor"] == "100"


@pytest.mark.parametrize(
    ("slot", "line", "name", "part"),
    [
        ("owner", "n = batch['x'].shape[0] + other.size(0)", "shape", "batch['x']"),
        ("owner", "if a.shape != b.shape:", "shape", None),
        ("indexed", "lr = config['train']['lr']", "lr", "config['train']"),
        ("indexed", "x = self.rows[i][:-1]", None, "self.rows"),
        ("divisor", "elif step % args.every == 0:", None, "args.every"),
        ("left", "y = torch.where(mask, a * b, c)", None, None),
        ("right", "x += self.bias * 2", None, "self.bias * 2"),
        ("owner", "loss = model(x.to(device),", "to", None),
        ("owner", r"re.sub('\d', '', text.lower())", "lower", None),
    ],
)
def test_a_part_of_the_line_is_named_only_if_no_other_could_be_meant(slot, line, name, part):
    assert source.part(slot, line, name) == part


@pytest.mark.parametrize(
    ("label", "message", "frames", "said"),
    [
        ("model.shape_mismatch", "RuntimeError: mat1 and mat2 shapes cannot be multiplied (32x800 and 400x10)", LAYER, "in self.head at model.py:64 takes 400 features, and gets 800"),
        ("model.shape_mismatch", "RuntimeError: mat1 and mat2 shapes cannot be multiplied (8x16 and 8x16)", ["/app/a.py:3 f | s = q @ k"], "transpose the second"),
        ("model.shape_mismatch", "RuntimeError: shape '[64, 784]' is invalid for input of size 25088", ["/app/a.py:3 f | x = x.view(batch_size, 784)"], "holds 32 samples"),
        ("model.shape_mismatch", 'ValueError: Input 0 of layer "m" is incompatible with the layer: expected shape=(None, 64, 64, 3), found shape=(1, 3, 64, 64)', [], "(0, 2, 3, 1)"),
        ("model.shape_mismatch", "ValueError: expected 3D input (got 4D input)", LAYER, "a dimension too many"),
        ("model.shape_mismatch", "RuntimeError: size mismatch (got input: [4, 3, 8, 8] , target: [4, 4, 4]", [], "F.interpolate"),
        ("model.shape_mismatch", "mesh.Error: grid [4, 9] is not weights [9, 4]", [], "another order"),
        ("model.shape_mismatch", "RuntimeError: The size of tensor a (9) must match the size of tensor b (4) at non-singleton dimension 1", [f"{LIB}/torch/nn/functional.py:1 mse_loss", f"{LIB}/torch/functional.py:2 broadcast_tensors"], "last layer"),
        ("code.exception", "AttributeError: 'float' object has no attribute 'size'", ["/app/a.py:3 f | m.compute()", f"{LIB}/metrics/f1.py:9 _compute | return score.size"], "metrics got a float"),
        ("model.numerics", "RuntimeError: all elements of target should be between 0 and 1", [], "The targets"),
        ("model.dtype_mismatch", "RuntimeError: mat1 and mat2 must have the same dtype, but got Float and Half", LAYER, "the input is Float, and the weights are Half"),
        ("checkpoint.mismatch", 'RuntimeError: Error(s) in loading state_dict for Net:\nMissing key(s) in state_dict: "fc.weight".\nUnexpected key(s) in state_dict: "net.fc.weight".', [], 'have "net." in front'),
        ("code.exception", "AttributeError: 'NoneType' object has no attribute 'shape'", ["/app/a.py:3 f | h, w = sample.image.shape"], "sample.image is None"),
        ("code.exception", "TypeError: 'int' object is not subscriptable", ["/app/a.py:3 f | y = g(x)", f"{LIB}/lib/deep.py:9 pick | return arr[0]"], "At a.py:3, the value"),
        ("code.exception", "ValueError: The widget is stale. Please call refresh() first.", ["/app/a.py:3 f | w.draw()"], "own advice: Please call refresh() first."),
    ],
)  # fmt: skip
def test_the_first_advice_has_the_sums_and_the_names(explain, label, message, frames, said):
    assert said in explain(label, message, *frames).advice[0]


def test_a_clause_is_left_out_where_its_sizes_are_unknown(explain):
    stated = explain(
        "model.shape_mismatch", "ValueError: operands could not be broadcast together with shapes (3,4) (5,6)"
    )
    bare = explain("model.shape_mismatch", "ValueError: shape mismatch: objects cannot be broadcast to a single shape.")

    assert "differ in shape ((3,4) against (5,6)):" in stated.advice[0]
    assert "differ in shape:" in bare.advice[0]


@pytest.mark.parametrize(
    "message",
    ["ValueError: 'a' and 'p' must have same size", "ValueError: height and width of the tile must be odd"],
)
def test_a_few_shared_words_do_not_choose_a_problem(explain, message):
    assert explain("model.shape_mismatch", message).problem == "any-shapes"


def test_a_request_to_report_a_bug_is_no_advice(explain):
    found = explain("model.shape_mismatch", "RuntimeError: tiles differ. Please report a bug to us.")

    assert "report" not in " ".join(found.advice)


def test_a_row_long_before_the_traceback_chooses_the_advice(classifier):
    rows = [
        "UserWarning: None of the inputs have requires_grad=True. Gradients will be None",
        *(f"step {step} loss 2.5" for step in range(50)),
        "Traceback (most recent call last):",
        '  File "/app/train.py", line 9, in <module>',
        "    loss.backward()",
        "RuntimeError: element 0 of tensors does not require grad and does not have a grad_fn",
    ]

    assert classifier.classify_text("\n".join(rows)).advice[0].startswith("Gradient checkpointing")


def test_a_secret_in_an_earlier_row_is_not_quoted(classifier):
    token = "hf_" + "aB3dE5gH7j" * 3 + "kL9m"
    rows = [
        f"run.sh: line 3: cd: /data/{token}: No such file or directory",
        "python: can't open file '/work/train.py': [Errno 2] No such file or directory",
    ]
    diagnosis = classifier.classify_text("\n".join(rows))

    assert "/data/" in " ".join(diagnosis.advice) and token not in str(diagnosis.to_dict())

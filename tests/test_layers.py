"""Imports point one way: each layer of the package uses only itself and earlier ones."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "xpir"
LAYERS = [
    "errors", "limits", "extras", "garbage", "symbolic", "dialects", "formats", "ops", "builder", "sharding",
    "transforms", "export", "runtime", "summary", "view", "program", "bindings",
    "universe", "__init__", "cli", "__main__",
]  # fmt: skip
NEVER = {"paddle", "tests", "tools", "benchmarks", "pickle"}


def imports(node):
    """The modules that run when the code does, as lists of name parts. Annotations do not count."""
    if isinstance(node, ast.Import):
        yield from (alias.name.split(".") for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "imports are absolute"
        yield from ([*node.module.split("."), alias.name] for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def breaches(layer, source):
    for root, *rest in imports(ast.parse(source)):
        if rest == ["__version__"]:
            continue
        used = rest[0] if rest and rest[0] in LAYERS else "__init__"
        if root in NEVER or (root == "xpir" and LAYERS.index(used) > LAYERS.index(layer)):
            yield ".".join([root, *rest])


def test_the_check_sees_imports_inside_functions():
    source = "from xpir import limits\ndef f():\n  from xpir import ops, load\n  import paddle"
    assert list(breaches("formats", source)) == ["xpir.ops", "xpir.load", "paddle"]


def test_imports_point_one_way():
    found = []
    for file in sorted(PACKAGE.rglob("*.py")):
        relative = file.relative_to(PACKAGE)
        layer = relative.parts[0].removesuffix(".py")
        assert layer in LAYERS, f"give {layer} its place in LAYERS"
        found += [f"{relative} imports {name}" for name in breaches(layer, file.read_text(encoding="utf-8"))]
    assert found == []

"""Tells a checkout that the plugin can serve from one it cannot, without running any of it."""

import ast
from pathlib import Path

from sketch_plugin.errors import UserError

TRAINING_SEAMS = frozenset({"main", "setup_training_loop_kwargs", "subprocess_fn"})

_HOST = "NVlabs/stylegan2-ada-pytorch"
_LOOKALIKES = {
    "torch_utils/ops/filtered_lrelu.py": "stylegan3",
    "gen_images.py": "stylegan3",
    "dnnlib/tflib": "a TensorFlow StyleGAN",
    "op/fused_act.py": "rosinality's stylegan2-pytorch",
    "training/gan_trainer.py": "GANSketching",
}


def check_checkout(checkout: Path) -> None:
    """Raises a UserError that says what the folder is, unless it is the host or a close fork."""
    if not checkout.is_dir():
        raise UserError(f"{checkout}: not a folder; give the folder of a checkout of {_HOST}")
    if problem := _find_problem(checkout / "train.py"):
        for telltale, project in _LOOKALIKES.items():
            if (checkout / telltale).exists():
                problem = f"this looks like {project}"
        raise UserError(f"{checkout}: {problem}; use a checkout of {_HOST}")


def _find_problem(train_py: Path) -> str | None:
    if not train_py.is_file():
        return "there is no train.py"
    statements = parse_script(train_py, read_script(train_py))
    guard = find_main_guard(statements)
    defined = {node.name for node in statements[:guard] if isinstance(node, ast.FunctionDef)}
    if missing := TRAINING_SEAMS - defined:
        return f"train.py does not define {', '.join(sorted(missing))}"
    if guard == len(statements):
        return 'train.py has no `if __name__ == "__main__":`'
    return None


def read_script(script: Path) -> bytes:
    try:
        return script.read_bytes()
    except OSError as error:
        raise UserError(f"{script}: cannot be read ({error.strerror})") from error


def parse_script(script: Path, source: bytes) -> list[ast.stmt]:
    try:
        return ast.parse(source, script).body
    except (SyntaxError, ValueError) as error:
        raise UserError(f"{script}: not valid Python: {error}; repair or restore it") from error


def find_main_guard(statements: list[ast.stmt]) -> int:
    """The index of the last `if __name__ == "__main__":`, or the length if there is none."""
    guards = [
        index
        for index, node in enumerate(statements)
        if isinstance(node, ast.If)
        and ast.unparse(node.test) in ("__name__ == '__main__'", "'__main__' == __name__")
    ]
    return max(guards, default=len(statements))

"""The inner loops of arithmetic compile to vector instructions on this machine."""

import re
import subprocess
import sys

import pytest

HOT = {
    "bayes": ["_tally", "predict"],
    "cholesky": ["factor", "solve", "inverse_diagonal"],
    "decisions": ["by_sign"],
    "discriminant": ["_add_rows", "_assemble", "_decide"],
    "features": ["largest", "shifted"],
    "indices": ["write_rows", "write_pair"],
    "lbfgs": ["dot", "_direct"],
    "logistic_loss": ["_decide", "_project", "_binary", "_multinomial"],
    "pair_descent": ["_highest", "_partner", "_last", "_step"],
    "moving_folds": ["_update", "_training_sums", "_predict"],
    "regression_scores": ["estimate"],
    "shuffle": ["_advance", "_temper"],
    "tables": ["extremes"],
}
# Kernels that come from the cache have no code to inspect.
PROGRAM = """
import fastcv, re, sys
pattern = "fastcv_kernels[.][a-z]+[.]%s$"
fastcv.precompile()
for module, names in {hot}.items():
    for name in names:
        [loaded] = (m for key, m in sys.modules.items() if re.match(pattern % module, key))
        kernel = getattr(loaded, name)
        print(kernel.inspect_llvm(kernel.signatures[0]))
"""
VECTOR = r"= (tail )?(f?add|f?sub|fmul|xor|and|[fi]cmp|call)[a-z ]* <\d+ x "


def test_inner_loops_vectorise(toy, tmp_path, monkeypatch):
    if toy:
        pytest.skip("It has no toy size.")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    code = subprocess.check_output([sys.executable, "-c", PROGRAM.format(hot=HOT)], text=True)

    def is_scalar(module, name):
        symbol = rf"_ZN14fastcv_kernels\d+[a-z]+{len(module)}{module}{len(name)}{name}"
        return not re.search(VECTOR, re.search(rf'define .*@"?{symbol}(?s:.*?)\n}}\n', code)[0])

    assert not [(module, own) for module in HOT for own in HOT[module] if is_scalar(module, own)]

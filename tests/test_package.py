"""Tests of the whole package: its layers, its imports, and its use in threads and processes."""

import ast
import inspect
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import causaldir

ROOT = Path(causaldir.__file__).parent
LAYERS = """core formula graph regression independence preprocessing diagnostics effects methods
    decision discovery results plotting datasets api""".split()
LAYER_BY_DEPENDENCY = {
    "pygam": "results",
    "patsy": "formula",
    "narwhals": "formula",
    "llvmlite": "independence",
}


def start_python(code, **popen_options):
    """Start an interpreter that runs `code`, with stderr redirected to stdout."""
    return subprocess.Popen(
        [sys.executable, "-c", code],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **popen_options,
    )


def test_a_layer_imports_only_itself_and_lower_layers():
    for path in ROOT.glob("*/**/*.py"):
        layer = path.relative_to(ROOT).parts[0]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None) or node.names[0].name
                package, *submodules = module.split(".")
                if package == "causaldir" and submodules[0] != layer:
                    assert LAYERS.index(submodules[0]) < LAYERS.index(layer), path
                assert LAYER_BY_DEPENDENCY.get(package, layer) == layer, path


def test_every_public_function_has_a_full_help_page():
    for name in causaldir.__all__:
        if inspect.isfunction(function := getattr(causaldir, name)):
            docstring = inspect.getdoc(function)
            for title in ("Parameters", "Returns", "Examples"):
                assert f"\n{title}\n---" in docstring, name
            section = docstring.split("Parameters\n---")[1].split("\nReturns\n---")[0]
            headings = re.findall(r"^([*\w][*\w, ]*?)(?: :.*)?$", section, re.MULTILINE)
            documented = {word.strip("*") for heading in headings for word in heading.split(", ")}
            assert documented == set(inspect.signature(function).parameters), name


def test_the_readme_command_prints_the_documented_summary(capsys):
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    exec(readme.split('python -c "')[1].split('"\n```')[0], {})
    assert capsys.readouterr().out == readme.split("```text\n")[1].split("```")[0]


def test_errors_share_a_base_class_and_can_be_pickled(base):
    with pytest.raises(ValueError, match="no column") as error_info:
        causaldir.orient(base, "y ~ z")
    restored = pickle.loads(pickle.dumps(error_info.value))
    assert isinstance(restored, causaldir.CausaldirError)
    assert str(restored) == str(error_info.value)


def test_concurrent_calls_agree_and_restore_the_blas_thread_count(base):
    calls = [causaldir.direction_test, causaldir.tra, causaldir.orient] * 4
    expected = [call(base, "y ~ x", seed=1) for call in calls]

    def get_blas_thread_counts():
        return {library["filepath"]: library["num_threads"] for library in threadpool_info()}

    threadpool_limits(2)
    initial_counts = get_blas_thread_counts()
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda call: call(base, "y ~ x", seed=1), calls)) == expected
    assert get_blas_thread_counts() == initial_counts


@pytest.mark.slow
def test_a_script_imports_only_what_it_uses():
    code = """
import sys, causaldir as cd
assert "numpy" not in sys.modules
cd.direction_test(cd.simulate("cubic", 50), "x", "y")
heavy_modules = {"pygam", "patsy", "statsmodels", "matplotlib", "narwhals", "networkx"}
print(sorted(heavy_modules & set(sys.modules)))
"""
    assert start_python(code).communicate()[0].strip() == "[]"


@pytest.mark.slow
@pytest.mark.parametrize("is_writable", [True, False])
def test_first_calls_from_several_processes_work_with_or_without_a_cache(tmp_path, is_writable):
    shutil.copytree(ROOT, tmp_path / "causaldir", ignore=shutil.ignore_patterns("__pycache__"))
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    if not is_writable:  # a file in place of each cache directory blocks even root
        for directory in (tmp_path / "causaldir").glob("**/"):
            (directory / "__pycache__").touch()
        invalid_directory = str(tmp_path / "causaldir" / "py.typed")
        environment |= {"HOME": invalid_directory, "XDG_CACHE_HOME": invalid_directory}
    code = "import causaldir as cd; print(cd.hsic_test([*range(30)], [*range(30)]).verdict)"
    processes = [
        start_python(code, cwd=tmp_path, env=environment) for _ in range(2 if is_writable else 1)
    ]
    assert {process.communicate()[0].strip() for process in processes} == {"dependent"}
    assert any(tmp_path.rglob("*.nbi")) == is_writable


@pytest.mark.parametrize(("is_terminal", "progress"), [(True, True), (True, False), (False, True)])
def test_progress_shows_only_in_a_terminal(is_terminal, progress, base, monkeypatch, capsys):
    monkeypatch.setattr("causaldir.core.parallel._PROGRESS_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    causaldir.tra(base, "y ~ x", progress=progress)
    assert ("batch" in capsys.readouterr().err) == (is_terminal and progress)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize(
    "call",
    [
        "cd.tra(data, 'y ~ x', n_subsamples=draw_count, n_jobs=2)",
        "cd.direction_test(data, 'y ~ x', n_permutations=draw_count)",
    ],
)
def test_sigint_interrupts_a_long_call(call):
    process = start_python(f"""
import os, signal, threading, causaldir as cd
signal.signal(signal.SIGINT, signal.default_int_handler)
data, draw_count = cd.simulate("cubic", 1000), 99
{call}
data, draw_count = cd.simulate("cubic", 1000 if "tra" in {call!r} else 10_000), 10**6
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
{call}
""")
    assert "KeyboardInterrupt" in process.communicate(timeout=60)[0]
    assert process.returncode == -signal.SIGINT

#!/usr/bin/env bash
# Lints and builds the SDK in target/sdk/python, then type-checks and tests that wheel against MELRA.
set -eu

[ -x "${1-}" ] || { echo "usage: $0 PATH_OF_MELRA" >&2; exit 2; }
melra=$(realpath "$1")
here=$(dirname "$(realpath "$0")")
root=$(realpath "$here/../..")
out=$root/target/sdk/python
tools=$out/tools/bin
user=$out/user/bin/python

pip_install() {
  "$tools/pip" --python "$1" install --quiet --disable-pip-version-check --no-compile \
    --constraint constraints.txt "${@:2}"
}

rm -rf "$out"
mkdir -p "$out/source"
cd "$here"
cp -R src tests pyproject.toml constraints.txt README.md "$root/LICENSE" "$out/source"
cd "$out/source"
# The README's example is checked and run with the tests.
awk '/^```$/ { inside = 0 } inside; /^```python$/ { inside = 1 }' README.md >tests/example.py
python3 -m venv "$out/tools"
pip_install "$tools/python" build flit_core mypy ruff
# Git ignores all of target, and ruff would too.
"$tools/ruff" check --no-respect-gitignore src tests
"$tools/ruff" format --no-respect-gitignore --diff src tests
"$tools/python" -m build --no-isolation --outdir "$out"

python3 -m venv --without-pip "$out/user"
pip_install "$user" "$out"/melra-*.whl
# The source is out of reach from here on.
rm -r src
"$tools/mypy" --strict --python-executable "$user" --package melra
"$tools/mypy" --strict --python-executable "$user" tests
MELRA_PROGRAM=$melra "$user" -m unittest discover --verbose --start-directory tests

"""Prints what this interpreter has of the worker's needs, as JSON. It imports none of them, which takes seconds."""

import json
import os
import re
import subprocess
import sys
from importlib import metadata, util
from pathlib import Path


def version(package: str) -> str:
    if util.find_spec(package) is None:
        return ""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "(unknown version)"  # a source build on PYTHONPATH


def runtime_root() -> Path | None:
    spec = util.find_spec("ttnn")
    if spec is None or spec.origin is None:
        return None
    return Path(os.environ.get("TT_METAL_RUNTIME_ROOT") or Path(spec.origin).parent)


def sfpi(root: Path) -> dict[str, str]:
    """Returns the version of the kernel compiler that ttnn wants, and the one that it will find."""
    pin = root / "tt_metal/sfpi-version"
    wanted = re.search(r"sfpi_version='(.+)'", pin.read_text()) if pin.is_file() else None
    found = {"wanted": wanted[1] if wanted else ""}
    for folder in (root / "runtime/sfpi", Path("/opt/tenstorrent/sfpi")):  # in ttnn's order
        compiler = folder / "compiler/bin/riscv-tt-elf-g++"
        if compiler.is_file():
            said = subprocess.run([compiler, "--version"], capture_output=True, text=True, check=False)
            has = re.search(r"sfpi:([\w.-]+)", said.stdout)
            return {**found, "folder": str(folder), "version": has[1] if has else "", "complaint": said.stderr}
    return found


if __name__ == "__main__":
    root = runtime_root()
    facts = {
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "ttnn": version("ttnn"),
        "numpy": version("numpy"),
        "root": str(root or ""),
        "sfpi": sfpi(root) if root else {},
    }
    print(json.dumps(facts))

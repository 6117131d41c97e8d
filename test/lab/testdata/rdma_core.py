"""rdma_core.py MODULE... --without PATTERN... runs modules (pd, qp, ...) of rdma-core's
installed test suite on mlx5_0, and prints a line of JSON for each case."""

import fnmatch
import importlib
import json
import random
import sys
import time
import types
import unittest

SUITE = "/usr/share/doc/rdma-core/tests"

split = sys.argv.index("--without")
modules, left_out = sys.argv[1:split], sys.argv[split + 1:]
sys.argv[1:] = ["--dev", "mlx5_0"]
sys.path.insert(0, SUITE)
from args_parser import parser

parser.parse_args()
# The suite's own __init__ imports every module, which is slow in an emulator.
package = types.ModuleType("tests")
package.__path__, package.parser = [SUITE], parser
sys.modules["tests"] = package
# Its helpers import each other, which works only in this order.
importlib.import_module("tests.utils")

report, sys.stdout = sys.stdout, sys.stderr
for module in modules:
    for group in unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module("tests.test_" + module)):
        for case in group:
            name = module + "." + case.id().rsplit(".test_", 1)[1]
            runs = not any(fnmatch.fnmatchcase(name, pattern) for pattern in left_out)
            result, start = unittest.TestResult(), time.monotonic()
            if runs:
                # The cases draw their sizes and flags at random.
                random.seed(name)
                unittest.TestSuite([case]).run(result)
            line = {
                "case": name,
                "ran": runs,
                "failure": "".join(text for _, text in result.errors + result.failures),
                "skip": "".join(text or "no reason" for _, text in result.skipped),
                "seconds": round(time.monotonic() - start, 2),
            }
            print(json.dumps(line), file=report, flush=True)

"""Runs modules of rdma-core's installed test suite on mlx5_0, and prints a line
of JSON for each case. The arguments name the modules: test_pd, test_qp, ..."""

import importlib
import json
import sys
import time
import types
import unittest

SUITE = "/usr/share/doc/rdma-core/tests"

modules, sys.argv[1:] = sys.argv[1:], ["--dev", "mlx5_0"]
sys.path.insert(0, SUITE)
from args_parser import parser

parser.parse_args()
# The suite's own __init__ imports every module, which is slow in an emulator.
package = types.ModuleType("tests")
package.__path__, package.parser = [SUITE], parser
sys.modules["tests"] = package

report, sys.stdout = sys.stdout, sys.stderr
for name in modules:
    module = importlib.import_module("tests." + name)
    for group in unittest.defaultTestLoader.loadTestsFromModule(module):
        for case in group:
            result, start = unittest.TestResult(), time.monotonic()
            unittest.TestSuite([case]).run(result)
            line = {
                "case": name + "." + case.id().rsplit(".", 1)[1],
                "failure": "".join(text for _, text in result.errors + result.failures),
                "skip": "".join(text or "no reason" for _, text in result.skipped),
                "seconds": round(time.monotonic() - start, 2),
            }
            print(json.dumps(line), file=report, flush=True)

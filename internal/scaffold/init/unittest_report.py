# unittest writes no report of its own.
import importlib
import inspect
import runpy
import sys
import unittest
from xml.etree import ElementTree

report = sys.argv.pop(1)
suite = ElementTree.Element("testsuite")


class Result(unittest.TextTestResult):
    def addSuccess(self, test: unittest.TestCase) -> None:
        method = getattr(test, test._testMethodName, None)
        if inspect.iscoroutinefunction(method) and type(test).run is unittest.TestCase.run:
            return self.addSkip(test, "never awaited: use IsolatedAsyncioTestCase")
        super().addSuccess(test)
        ElementTree.SubElement(suite, "testcase", name=test.id())


class Runner(unittest.TextTestRunner):
    resultclass = Result  # type: ignore[assignment]

    def run(self, tests: "unittest.TestSuite | unittest.TestCase") -> unittest.TextTestResult:
        result = super().run(tests)
        for tag, kind, outcomes in (
            ("failure", "", result.failures),
            ("failure", "", [(test, "unexpected success") for test in result.unexpectedSuccesses]),
            ("error", "", result.errors),
            ("skipped", "", result.skipped),
            ("skipped", "xfail", result.expectedFailures),
        ):
            for test, text in outcomes:
                case = ElementTree.SubElement(suite, "testcase", name=test.id())
                ElementTree.SubElement(case, tag, type=kind).text = text
        if result.shouldStop:
            ElementTree.SubElement(suite, "error").text = "the run was stopped before its end"
        ElementTree.ElementTree(suite).write(report)
        return result


if sys.argv[1] in ("manage.py", "django"):
    importlib.import_module("django.test.runner").DiscoverRunner.test_runner = Runner
    runpy.run_module(sys.argv.pop(1).split(".")[0], run_name="__main__", alter_sys=True)
else:
    sys.exit(not unittest.main(None, testRunner=Runner, exit=False).result.wasSuccessful())

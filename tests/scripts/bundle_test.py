"""The demo, in the build tree and from a bundle that was unpacked somewhere else."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.getenv("KILN_BUILD_DIR", ROOT / "build"))
PROGRAMS = ["bin/kiln", "bin/kiln-server", "libexec/kiln/kiln-worker", "libexec/kiln/kiln-compiler"]
FROM_THE_HOST = {"libc.so.6", "libm.so.6", "libstdc++.so.6", "libgcc_s.so.1"}


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}{result.stderr}"
    return result.stdout


class Bundle(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.scratch = Path(tempfile.mkdtemp(prefix="kiln test ")).resolve()
        cls.addClassCleanup(shutil.rmtree, cls.scratch)
        packed = cls.scratch / "packed"
        config = BUILD / "CPackConfig.cmake"
        output_of("cpack", "--config", config, "-B", packed, "-D", "KILN_BUNDLE_TESTS=ON")
        (tarball,) = packed.glob("*.tar.gz")
        cls.size = tarball.stat().st_size
        cls.prefix = cls.scratch / "unpacked"
        cls.prefix.mkdir()
        output_of("tar", "-xf", tarball, "--strip-components=1", "-C", cls.prefix)
        shutil.rmtree(packed)

    def assert_demo_compiles_then_hits_the_cache(self, *kiln):
        output = output_of(ROOT / "scripts/demo", *kiln, cwd=self.scratch)
        _, first, second = re.split(
            r"^\$ kiln run .*\n", re.sub(r"(?m)^#.*", "", output), flags=re.M
        )
        self.assertIn("compiled in", first)
        self.assertIn("memory cache hit", second)
        # The losses are from the formula, in PyTorch's float64.
        for shown, loss in [(first, 4.330933604), (second, 5.724194062)]:
            self.assertAlmostEqual(float(re.search(r"scalar\s+(\S+)", shown)[1]), loss, delta=3e-6)
            self.assertRegex(shown, r"(?m)^device +(cpu|cuda:\d)")

    def test_the_demo_runs_in_the_build_tree(self):
        self.assert_demo_compiles_then_hits_the_cache()

    def test_the_demo_runs_from_the_bundle(self):
        self.assert_demo_compiles_then_hits_the_cache(self.prefix / "bin/kiln")

    def test_only_the_c_and_cxx_runtimes_come_from_the_host(self):
        programs = [self.prefix / name for name in PROGRAMS] + [*self.prefix.glob("test-bin/*")]
        self.assertGreater(len(programs), len(PROGRAMS))
        libraries = re.findall(r"\t(\S+) => (.*)", output_of("ldd", *programs))
        outside = {name for name, path in libraries if not path.startswith(str(self.prefix))}
        self.assertEqual(outside, FROM_THE_HOST)

    def test_programs_are_stripped_and_the_tarball_is_small(self):
        for name in PROGRAMS:
            self.assertNotIn(".symtab", output_of("readelf", "--sections", self.prefix / name))
        self.assertLess(self.size, 40_000_000)

    def test_licences_travel_with_it(self):
        notices = self.prefix / "share/doc/kiln"
        self.assertEqual((notices / "LICENSE").read_text(), (ROOT / "LICENSE").read_text())
        if not shutil.which("dpkg-query"):
            self.skipTest("the notices of libraries are taken from Debian packages")
        for library in ("libgrpc", "libprotobuf", "libssl", "libcli11"):
            self.assertTrue(any(notices.glob(f"third-party/{library}*.txt")), library)


if __name__ == "__main__":
    unittest.main()

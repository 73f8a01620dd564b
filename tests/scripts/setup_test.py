"""The set-up scripts, on made-up toolkits and with stand-ins for apt and pip."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

LIB = Path(__file__).resolve().parents[2] / "scripts/lib"
sys.path.insert(0, str(LIB))

from choose_cuda import Driver, choose  # noqa: E402
from list_skips import summarise  # noqa: E402

HOPPER, VOLTA, BLACKWELL = [(9, 0)], [(7, 0)], [(12, 0)]


class InScratch(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(tempfile.mkdtemp(prefix="kiln test "))
        self.addCleanup(shutil.rmtree, self.scratch)

    def write(self, name, text=""):
        path = self.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
        return path


class ChoiceOfCuda(InScratch):
    def toolkit(self, major, minor):
        name = f"cuda-{major}.{minor}"
        self.write(f"{name}/include/cuda.h", f"#define CUDA_VERSION {major * 1000 + minor * 10}\n")
        for header in ("nvrtc.h", "cuda_fp16.h", "crt/mma.h", "cub/cub.cuh"):
            self.write(f"{name}/include/{header}")
        self.write(f"{name}/lib64/libnvrtc.so.{major}")
        return self.scratch / name

    def assert_wheels(self, choice, version):
        self.assertEqual(choice.split()[:2], ["wheels", version])
        self.assertRegex(choice, rf"nvrtc(-cu12)?=={version}\.")

    def test_wheels_are_never_newer_than_the_driver(self):
        cases = {
            (12, 0): "12.0",
            (12, 2): "12.0",
            (12, 6): "12.4",
            (12, 9): "12.9",
            (13, 2): "13.0",
        }
        for driver, version in cases.items():
            self.assert_wheels(choose("", Driver(driver, HOPPER), []), version)

    def test_a_gpu_that_cuda_13_dropped_gets_cuda_12(self):
        self.assert_wheels(choose("", Driver((13, 0), VOLTA), [self.toolkit(13, 0)]), "12.9")

    def test_no_driver_means_the_newest_wheels(self):
        self.assert_wheels(choose("", None, []), "13.0")

    def test_the_first_toolkit_that_the_driver_takes_is_used(self):
        folders = [self.scratch / "absent", self.toolkit(13, 0), self.toolkit(12, 6)]
        self.assertEqual(choose("", Driver((12, 8), HOPPER), folders), f"toolkit {folders[2]}")
        self.assertEqual(choose("", None, folders), f"toolkit {folders[1]}")

    def test_a_toolkit_that_is_too_old_for_any_card_is_passed_over(self):
        old, new = self.toolkit(12, 4), self.toolkit(12, 8)
        driver = Driver((12, 9), HOPPER + BLACKWELL)
        self.assertEqual(choose("", driver, [old, new]), f"toolkit {new}")
        self.assert_wheels(choose("", driver, [old]), "12.9")

    def test_a_toolkit_that_is_old_or_lacks_nvrtc_is_passed_over(self):
        partial = self.toolkit(13, 0)
        (partial / "lib64/libnvrtc.so.13").unlink()
        self.assert_wheels(choose("", None, [self.toolkit(11, 8), partial]), "13.0")

    def test_the_switch_forces_wheels(self):
        driver, folders = Driver((12, 5), HOPPER), [self.toolkit(12, 4)]
        for switch, version in {"auto": "12.4", "12": "12.4", "13": "13.0", "12.8": "12.8"}.items():
            self.assert_wheels(choose(switch, driver, folders), version)

    def test_an_unknown_switch_lists_the_right_ones(self):
        with self.assertRaisesRegex(SystemExit, "is '11'; expected auto, 12, 13"):
            choose("11", None, [])


class Shell(InScratch):
    LIBRARIES = ("checkout", "packages", "wheels", "test_venv", "test_parts")

    def shell(self, script):
        sources = "".join(f'source "$LIB/{n}.sh"\n' for n in self.LIBRARIES)
        return subprocess.run(
            ["bash", "-euo", "pipefail", "-c", f"{sources}deps=$PWD\n{script}"],
            cwd=self.scratch,
            env={**os.environ, "LIB": str(LIB)},
            capture_output=True,
            text=True,
        )


class Packages(Shell):
    # PATH holds the stand-ins alone, so the real package manager is out of reach.
    INSTALL = """
        package_table() { printf '%s\\n' 'run there file /' 'run lacking file /no/such' \\
                                         'test only-tests file /no/such'; }
        PATH=$PWD/bin
        install_packages run"""

    def with_apt(self, offer):
        self.write("bin/apt-get", '#!/bin/sh\necho "$*" >>apt.log\n')
        self.write("bin/apt-cache", f"#!/bin/sh\necho '{offer}'\n")
        self.write("bin/sudo", '#!/bin/sh\nexec "$@"\n')
        for name in ("env", "grep", "true"):
            (self.scratch / "bin" / name).symlink_to(shutil.which(name))

    def test_only_what_is_missing_and_needed_is_installed(self):
        self.with_apt("Filename: lacking.deb")
        result = self.shell(self.INSTALL)
        self.assertEqual((result.returncode, result.stdout), (0, ""), result.stderr)
        self.assertRegex((self.scratch / "apt.log").read_text(), r"recommends lacking\n$")

    def test_a_daemon_is_unpacked_and_never_installed(self):
        self.with_apt("Filename: kiln-test-daemon.deb")
        self.write(
            "bin/apt-get",
            f'''#!/bin/sh
            echo "$*" >>"{self.scratch}/apt.log"
            [ "$2" != download ] || echo >"$3.deb"''',
        )
        self.write(
            "bin/dpkg-deb",
            """#!/bin/sh
            [ "$1" = --extract ] || exec env echo 'libneeded (>= 1)'
            mkdir -p "$3/usr/sbin" && cp bin/sudo "$3/usr/sbin/kiln-test-daemon"
            """,
        )
        for name in ("cp", "echo", "mkdir", "mktemp", "mv", "rm"):
            (self.scratch / "bin" / name).symlink_to(shutil.which(name))
        result = self.shell("""
            package_table() { printf '%s\\n' 'test kiln-test-daemon daemon kiln-test-daemon' \\
                                             'test lacking file /no/such'; }
            PATH=$PWD/bin XDG_CACHE_HOME=$PWD
            install_packages test
            missing_packages test""")
        self.assertEqual((result.returncode, result.stdout), (0, "lacking\n"), result.stderr)
        log = (self.scratch / "apt.log").read_text()
        self.assertRegex(log, r"satisfy .* libneeded \(>= 1\)\n.* install .*recommends lacking\n$")
        self.assertEqual(
            [path.name for path in (self.scratch / "kiln-programs").iterdir()], ["kiln-test-daemon"]
        )

    def test_a_package_that_the_system_does_not_offer_is_named(self):
        self.with_apt("")
        result = self.shell(self.INSTALL)
        self.assertEqual(result.returncode, 1)
        self.assertIn("have no lacking", result.stderr)

    def test_another_system_is_told_what_to_install(self):
        result = self.shell(self.INSTALL)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, r"equivalents .*: lacking\n$")


class Wheels(Shell):
    def test_an_interrupted_fetch_is_done_again_and_a_finished_one_is_not(self):
        self.write("venv/installed")
        self.write(
            "venv/bin/python",
            """#!/bin/sh
            echo >>calls
            while [ "$1" != --target ]; do shift; done
            mkdir -p "$2/nvidia/cu13/include" "$2/nvidia/cu13/lib"
            mkdir "$2/nvidia_cuda_runtime.dist-info"
            touch "$2/nvidia/cu13/include/nvrtc.h"
            [ ! -e interrupt ] || kill -KILL $PPID
            touch "$2/nvidia/cu13/lib/libnvrtc.so.13"
            """,
        )
        fetch = 'fetch_cuda_wheels "$PWD/cuda" nvrtc==13'
        interrupt = self.write("interrupt")
        self.assertNotEqual(self.shell(fetch).returncode, 0)
        self.assertFalse((self.scratch / "cuda").exists())
        interrupt.unlink()
        for _ in range(2):
            self.assertEqual(self.shell(fetch).returncode, 0)
        self.assertTrue((self.scratch / "cuda/include/nvrtc.h").exists())
        self.assertTrue((self.scratch / "cuda/lib/libnvrtc.so.13").exists())
        self.assertEqual((self.scratch / "calls").read_text(), "\n\n")


class SharedVenv(Shell):
    def prepare(self, variables=""):
        result = self.shell(f"""
            make_venv() {{ mkdir -p "$1"; }}
            pip_install() {{ echo "${{@##*/}}" | cut -d ' ' -f 2- >>installs; }}
            requirements=$PWD XDG_CACHE_HOME=$PWD KILN_TEST_ALL=0 {variables}
            test_python""")
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def test_it_is_reused_until_a_requirement_changes(self):
        self.write("test.txt", "a==1\nb==1\n")
        first = self.prepare()
        self.write("test.txt", "# A remark.\nb==1\na==1\n")
        self.assertEqual(self.prepare(), first)
        self.assertEqual((self.scratch / "installs").read_text(), "test.txt\n")
        self.write("test.txt", "a==2\nb==1\n")
        self.assertNotEqual(self.prepare(), first)

    def test_the_heavy_packages_join_it_only_when_asked_for(self):
        self.write("test.txt", "a==1\n")
        self.write("all.txt", "heavy==1\n")
        self.assertEqual(self.prepare(), self.prepare("KILN_TEST_ALL=1"))
        self.assertEqual((self.scratch / "installs").read_text(), "test.txt\ntest.txt all.txt\n")


class Parts(Shell):
    def test_a_failed_part_fails_the_run_and_hides_no_other(self):
        result = self.shell("""
            reports=$PWD
            run_part first passed sh -c 'echo "== 1 failed, 2 passed =="; exit 1'
            run_part second passed echo '3 passed'
            summarise_parts""")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(
            result.stdout, r"first +FAILED +1 failed, 2 passed\nsecond +ok +3 passed\n$"
        )


class Skips(InScratch):
    def test_a_skipped_case_is_listed_with_its_reason(self):
        self.write(
            "ops.xml",
            """<testsuites><testsuite><testcase classname="Ops" name="Runs"/>
            <testcase classname="Ops" name="Fits"><skipped message="a.cpp:7&#x0A;no GPU"/>
            </testcase></testsuite></testsuites>""",
        )
        self.assertEqual(
            summarise(self.scratch),
            "Skipped (1): no GPU\n    ops: Ops.Fits\nGoogleTest cases: 1 run, 1 skipped\n",
        )


if __name__ == "__main__":
    unittest.main()

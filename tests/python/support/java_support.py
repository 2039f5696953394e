"""Jars from Maven Central for the tests: those that `tests/java/<name>/pom.xml` depends on.

Run as a script, it fetches those of every pom, or prints the class path of one that is named.
"""

import shutil
import subprocess
import sys
from pathlib import Path

POMS = Path(__file__).parents[2] / "java"
_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
# Short-lived programs spend most of their time compiling, verifying and collecting otherwise.
_QUICK_START = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
]


def classpath(name):
    """Maven is asked only when the pom has changed or a jar has gone."""
    pom, listing = POMS / name / "pom.xml", POMS / name / "classpath.txt"
    is_fresh = listing.exists() and listing.stat().st_mtime >= pom.stat().st_mtime
    if not (is_fresh and all(Path(jar).exists() for jar in listing.read_text().split(":"))):
        listing.unlink(missing_ok=True)
        command = ["mvn", "--batch-mode", "--quiet", "--file", pom, _GOAL, f"-Dmdep.outputFile={listing}"]
        subprocess.run(command, check=True, stdout=sys.__stderr__)
    return listing.read_text()


def java(name, *options):
    """The start of a command line. Add a main class or a source file. Skips the test without Java."""
    import pytest

    if not (shutil.which("javac") and shutil.which("mvn")):
        pytest.skip(f"{name} needs a JDK 17 and Maven: apt-get install default-jdk-headless maven")
    return ["java", *_QUICK_START, *options, "-cp", classpath(name)]


if __name__ == "__main__":
    if sys.argv[1:]:
        print(classpath(sys.argv[1]))
    else:
        for each in POMS.glob("*/pom.xml"):
            classpath(each.parent.name)

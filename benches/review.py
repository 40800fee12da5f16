#!/usr/bin/env python3
"""Measures how often `judge --questions` lands on the known defects of public pull requests.

DATASET is dataset/positive_samples.json of github.com/alibaba/aacr-bench. A defect is one of its
comments of the kind "Code Defect" or "Security Vulnerability". Each REPOSITORY is OWNER/NAME=PATH,
where PATH is a clone that has the pull requests' commits. A question counts by its one changed
line, and not by its other ends. Each baseline gets as many lines as there are questions.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

NEAR = 20
DRAWS = 200
KINDS = ("Code Defect", "Security Vulnerability")
HUNK = re.compile(r"@@ -\S+ \+(\d+)")
SOURCE = re.compile(r"\.([cm]?[jt]sx?|py|go|rs)$")
TEST = re.compile(r"(^|[/._-])(tests?|spec)[/._-]")
METHODS = ("questions", "random lines", "largest hunks", "random source lines")

Place = tuple[str, int]
Defect = tuple[str, int, int]


@dataclass
class Score:
    """One pull request: for each method, how many defects have a line in their file, and near."""

    defects: int
    questions: int
    hits: dict[str, tuple[float, float]]


def git(folder: str, *arguments: str) -> str:
    environment = {"HOME": folder, "PATH": os.environ["PATH"]}
    output = subprocess.check_output(
        ["git", *arguments], cwd=folder, env=environment, stderr=subprocess.DEVNULL
    )
    return output.decode(errors="replace")


def hunks_of(diff: str) -> list[list[Place]]:
    """The changed lines of each hunk. A removed line counts at the line that took its place."""
    hunks: list[list[Place]] = []
    path, line = "", 0
    for text in diff.split("\n"):
        if text.startswith("diff --git "):
            path, line = text.rpartition(" b/")[2], -1
        elif header := HUNK.match(text):
            line = int(header[1])
            hunks.append([])
        elif line >= 0 and text[:1] in ("+", "-", " "):
            hunks[-1] += [(path, line)] * (text[0] != " ")
            line += text[0] != "-"
    return hunks


def hits(places: list[Place], defects: list[Defect]) -> tuple[float, float]:
    in_file = sum(any(file == path for file, _ in places) for path, _, _ in defects)
    near = sum(
        any(file == path and first - NEAR <= line <= last + NEAR for file, line in places)
        for path, first, last in defects
    )
    return in_file, near


def by_chance(lines: list[Place], count: int, defects: list[Defect]) -> tuple[float, float]:
    draw = random.Random(0)
    draws = [hits(draw.sample(lines, min(count, len(lines))), defects) for _ in range(DRAWS)]
    return statistics.mean(it[0] for it in draws), statistics.mean(it[1] for it in draws)


def score(driftgate: Path, folder: str, revisions: str, defects: list[Defect]) -> Score:
    hunks = hunks_of(git(folder, "diff", revisions))
    with tempfile.TemporaryDirectory() as home:
        output = subprocess.check_output(
            [driftgate, "judge", "--questions", "--diff", revisions, "--format", "json"],
            cwd=folder,
            env={"HOME": home, "PATH": os.environ["PATH"]},
        )
    asked = [(it["file"], it["line"]) for it in json.loads(output)["questions"]]
    lines = sorted({place for hunk in hunks for place in hunk})
    source = [it for it in lines if SOURCE.search(it[0]) and not TEST.search(it[0])]
    largest = sorted(hunks, key=len, reverse=True)[: len(asked)]
    results = (
        hits(asked, defects),
        by_chance(lines, len(asked), defects),
        hits([hunk[len(hunk) // 2] for hunk in largest], defects),
        by_chance(source, len(asked), defects),
    )
    return Score(len(defects), len(asked), dict(zip(METHODS, results, strict=True)))


def scores_of(driftgate: Path, dataset: Path, name: str, clone: str) -> list[Score]:
    scores = []
    with tempfile.TemporaryDirectory() as folder:
        # A repository that borrows the clone's commits, and has no files of its own to snapshot.
        git(folder, "clone", "--quiet", "--shared", "--no-checkout", os.path.abspath(clone), ".")
        for pull in json.loads(dataset.read_text()):
            if f"github.com/{name}/" not in pull["githubPrUrl"]:
                continue
            defects = [
                (it["path"], it["from_line"], it["to_line"])
                for it in pull["comments"]
                if it["category"] in KINDS
            ]
            revisions = f"{pull['source_commit']}...{pull['target_commit']}"
            try:
                git(folder, "diff", "--shortstat", revisions)
            except subprocess.CalledProcessError:
                print(f"Left out, as the clone lacks its commits: {pull['githubPrUrl']}")
            else:
                scores.append(score(driftgate, folder, revisions, defects))
    return scores


def report(name: str, scores: list[Score]) -> None:
    defects, questions = sum(it.defects for it in scores), sum(it.questions for it in scores)
    print(f"\n{name}: {len(scores)} pull requests, {defects} defects, {questions} questions")
    print(f"  {'':20} {'in file':>8} {f'within {NEAR}':>10}")
    for method in METHODS if defects else ():
        in_file, near = (sum(it.hits[method][at] for it in scores) / defects for at in (0, 1))
        print(f"  {method:20} {in_file:8.0%} {near:10.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, metavar="DATASET")
    parser.add_argument("repositories", nargs="+", metavar="REPOSITORY")
    parser.add_argument("--driftgate", type=Path, default=Path("target/release/driftgate"))
    options = parser.parse_args()

    every = []
    for repository in options.repositories:
        name, _, clone = repository.partition("=")
        scores = scores_of(options.driftgate.resolve(), options.dataset, name, clone)
        report(name, scores)
        every += scores
    if len(options.repositories) > 1:
        report("All", every)


if __name__ == "__main__":
    main()

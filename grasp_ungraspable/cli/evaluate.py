"""`evaluate`: judge a policy on a suite."""

import argparse
import sys

from grasp_ungraspable.cli import options
from grasp_ungraspable.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suite",
        metavar="SUITE",
        help="nominal, adr, objects, arms, anywhere or grasps; "
        "or the tabletop's pick, pick-ycb, pick-ycb-light, pick-egad, faucet or peg",
    )
    parser.add_argument(
        "--policy", metavar="P", help="a name or a folder; default: the suite's own"
    )
    options.add_objects(parser)
    parser.add_argument("--fine", action="store_true", help="a tabletop task on fine physics too")
    options.add_episodes(parser, 500)
    options.add_seed(parser)
    options.add_out(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from grasp_ungraspable.control.policy import Policy
    from grasp_ungraspable.core import files
    from grasp_ungraspable.core.rig import Rig
    from grasp_ungraspable.learning import evaluation
    from grasp_ungraspable.sim import suites
    from grasp_ungraspable.sim.tabletop.suites import SUITES as TABLETOP

    if args.suite.lower() in TABLETOP:
        from grasp_ungraspable.cli import tabletop

        return tabletop.evaluate(args, args.suite.lower(), args.fine)
    if args.suite.lower() not in suites.SUITES:
        names = ", ".join([*suites.SUITES, *TABLETOP])
        raise InputError(f"there is no suite {args.suite!r}: choose from {names}")
    if args.objects:
        raise InputError(f"--objects is for the tabletop tasks, not for {args.suite}")
    suite, rig = suites.find(args.suite), Rig.load(args.rig)
    policy = Policy.load(args.policy or suite.policy)
    folder = files.new_run_folder(args.out, "evaluate")
    results, notes, status = [], [], 0
    if suite is suites.SUITES["objects"] and not files.outside_data("paper_rig/scanned_objects"):
        notes.append(f"The four scans are left out: {files.DATA_VARIABLE} has no paper_rig folder.")
    try:
        with tqdm(total=args.episodes, unit="episode", disable=None, leave=False) as bar:
            for case, outcome in evaluation.evaluate(
                policy, suite, rig, args.episodes, args.seed, options.cores()
            ):
                results.append((case, outcome))
                bar.update(case.counted)
    except KeyboardInterrupt:
        notes.append("Interrupted: these are the episodes that had finished.")
        status = 130
    asked = {"suite": args.suite, "policy": policy.name, "seed": args.seed, "notes": notes}
    summary = {**asked, **evaluation.summarize(results)}
    evaluation.write_report(folder, summary)
    for note in notes:
        print(note, file=sys.stderr)
    for groups in summary["by"].values():
        for name, tally in groups.items():
            print(f"  {name:30} {evaluation.rate(tally)}")
    if failed := [f"{count} {name}" for name, count in summary["failures"].items() if count]:
        print(f"Failures: {', '.join(failed)}")
    print(f"Lifted {evaluation.rate(summary)}. Report: {folder / 'report.html'}")
    return status

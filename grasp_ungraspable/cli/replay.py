"""`replay`: run the tracker over a recording."""

import argparse
import sys

from grasp_ungraspable.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bag", metavar="BAG", help="a bag's folder or file, a run's folder, or a Kinect's .mkv")
    add("--object", default="", metavar="SIZE|FILE|NAME", help="default: the bag's own")
    add("--topic", default="", help="the depth image or cloud, if there are several")
    add("--camera-info", default="", metavar="TOPIC", help="if it is not beside the image")
    add("--no-tf", action="store_true", help="take the camera's pose from the rig, not the bag")
    add("--tuning", default="", metavar="FILE", help="the tracker's settings; default: the bag's")
    add("--compare", metavar="FILE", help="second settings, to run beside the first")
    add(
        "--frames",
        choices=("auto", "live", "all"),
        default="auto",
        help="live: only those that the live tracker used, which is auto for an unthinned bag",
    )
    options.add_out(parser)


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from grasp_ungraspable.core import files
    from grasp_ungraspable.recording import replay_report
    from grasp_ungraspable.recording.replay import Replay
    from grasp_ungraspable.recording.source import Source, SourceOptions, read_tuning

    given = args.object, str(args.rig or ""), args.topic, args.camera_info, args.tuning
    source = Source(SourceOptions(args.bag, *given, use_tf=not args.no_tf))
    replay = Replay(source, args.frames, read_tuning(args.compare) if args.compare else None)
    folder = files.new_run_folder(args.out, "replay")
    replay.run(tqdm(source.shots(), total=source.count, unit="frame", disable=None, leave=False))
    summary = replay_report.write(replay, folder)

    for warning in summary["warnings"]:
        print(f"warning: {warning}", file=sys.stderr)
    for name, fact in summary["source"].items():
        print(f"{name}: {fact}")
    print(f"tracked {summary['tracked']} of {summary['frames']} frames")
    for cause, count in summary["lost"].items():
        print(f"  {count} lost: {cause}")
    for name, found in summary["differences"].items():
        if found["frames_in_common"]:
            print(f"  at most {found['max_mm']:.3f} mm from the {name} poses")
    print(f"report: {folder / 'report.html'}")

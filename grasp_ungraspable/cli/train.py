"""`train`: train a policy into a folder."""

import argparse
from pathlib import Path

from grasp_ungraspable.cli import options
from grasp_ungraspable.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "preset",
        nargs="?",
        metavar="PRESET",
        help="nominal, adr, plain, default, plain-scans, scans, grasps, spatial or paper, "
        "or none to fine-tune; "
        "or pick, faucet or peg, with -oracle, -dr, -dr-vision, -adr, -no-embedding or -no-vision "
        "for a baseline",
    )
    options.add_training(parser)
    parser.add_argument("--object", default="", metavar="SIZE|FILE", help="train for this object")
    parser.add_argument("--resume", action="store_true", help="carry on from --out's checkpoint")
    options.add_seed(parser)
    options.add_out(parser)


def run(args: argparse.Namespace) -> int:
    options.require_extra("train", "torch", "onnx", "tensorboard")
    from grasp_ungraspable.core import files
    from grasp_ungraspable.core.rig import Rig
    from grasp_ungraspable.learning import job, runs, supervision

    asked = None
    if args.preset or args.object:
        name, changes = args.preset or job.finetuning(args.object), options.assignments(args)
        command, rig = options.train_command(args, name, changes, args.seed), Rig.load(args.rig)
        asked = runs.make_job(
            name, args.config, changes, args.seed, rig, args.object, args.minutes, command
        )
    if args.resume:
        if not args.out:
            raise InputError("--resume needs --out, the folder of the run to carry on")
        trainer = runs.resume(args.out.expanduser(), options.cores())
        trainer.job = job.extend(trainer.job, asked, args.steps, args.minutes)
    elif asked:
        trainer = runs.start(asked, Path(), options.cores())
        trainer.folder = files.new_run_folder(args.out, "train")
    else:
        raise InputError(f"name a preset ({', '.join(runs.PRESETS)}), or give --object")
    if note := getattr(trainer, "note", ""):
        print(note)
    interrupted = supervision.supervise(trainer)
    progress = trainer.progress
    print(
        f"{progress.steps:,} steps in {progress.seconds / 60:.1f} minutes. The policy in "
        f"{trainer.folder} succeeds in {progress.validation:.0%} of its validation episodes."
    )
    return 130 if interrupted else 0

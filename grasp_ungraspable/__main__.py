"""`python -m grasp_ungraspable` is the `grasp-ungraspable` command."""

from grasp_ungraspable.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())

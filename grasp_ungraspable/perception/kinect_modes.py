"""The Azure Kinect's depth modes. Each bins and crops the same sensor of 1024 x 1024 pixels."""

from dataclasses import dataclass, replace

from grasp_ungraspable.core.rig import DepthMode
from grasp_ungraspable.perception.lens import Lens

SENSOR_PIXELS = 1024


@dataclass(frozen=True)
class Mode:
    shape: tuple[int, int]  # rows, columns
    binning: int
    crop: tuple[int, int]  # the first column and row on the sensor
    near: float  # the range, in metres
    far: float

    def lens(self, sensor: Lens) -> Lens:
        """From the whole sensor's calibration, which puts a pixel's corner at 0, not its centre."""
        return replace(
            sensor,
            fx=sensor.fx / self.binning,
            fy=sensor.fy / self.binning,
            cx=(sensor.cx - self.crop[0]) / self.binning - 0.5,
            cy=(sensor.cy - self.crop[1]) / self.binning - 0.5,
        )


MODES: dict[DepthMode, Mode] = {
    "nfov_unbinned": Mode((576, 640), 1, (192, 180), 0.5, 3.86),
    "nfov_binned": Mode((288, 320), 2, (192, 180), 0.5, 5.46),
    "wfov_binned": Mode((512, 512), 2, (0, 0), 0.25, 2.88),
    "wfov_unbinned": Mode((1024, 1024), 1, (0, 0), 0.25, 2.21),
}

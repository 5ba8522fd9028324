"""The paper's pose estimation, as the baseline for the tracker's benchmarks.

It takes every fifth point of the cloud, crops to a box round the bin, and runs Open3D's
point-to-point ICP from the scene to a 5 mm template: 1 cm pairs, up to 100 iterations.
"""

import numpy as np
import open3d as o3d

from grasp_ungraspable.core import poses
from grasp_ungraspable.perception.template import surface_of

CROP = np.array([(0.4, -0.2, 0.065), (0.75, 0.2, 0.25)])
registration = o3d.pipelines.registration


def cloud(points):
    return o3d.geometry.PointCloud(o3d.utility.Vector3dVector(np.ascontiguousarray(points, float)))


class PaperICP:
    def __init__(self, shape, lens, T_base_camera, crop=CROP):
        self.template = cloud(surface_of(shape, 0.005)[0])
        self.lens, self.T_base_camera, self.crop = lens, T_base_camera, crop

    def reset(self, T_base_object):
        self.T_base_object = T_base_object

    def update(self, depth):
        fifth = depth.ravel()[::5]
        rays = self.lens.rays(depth.shape).reshape(-1, 3)[::5]
        points = poses.transform(self.T_base_camera, rays[fifth > 0] * fifth[fifth > 0, None])
        points = points[((points > self.crop[0]) & (points < self.crop[1])).all(axis=1)]
        result = registration.registration_icp(
            cloud(points),
            self.template,
            0.01,
            poses.inverse(self.T_base_object),
            registration.TransformationEstimationPointToPoint(),
            registration.ICPConvergenceCriteria(1e-6, 1e-6, 100),
        )
        self.T_base_object = poses.inverse(result.transformation)
        return self.T_base_object

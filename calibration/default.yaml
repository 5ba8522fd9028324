# The rig that is used when none is given. Lengths are in metres, in the frame panda_link0.
version: 1
robot: panda  # or fr3
bin:  # its inside, square to the base
  wall_x: 0.725  # the far wall, against which objects pivot
  floor_z: 0.065
  centre_y: 0.0
  length: 0.45  # along x
  width: 0.54  # along y
  wall_height: 0.107
camera:  # the depth camera's optical frame: x right, y down, z forward
  position: [0.38, -0.55, 0.55]
  quaternion_xyzw: [0.8756, -0.1827, 0.0914, -0.4378]
  mode: nfov_unbinned  # or nfov_binned, wfov_binned, wfov_unbinned
  depth_offset: 0.0  # by which it reads too deep
arm:  # a value for each joint
  friction: [0.273, 0.436, 0.32, 0.64, 0.42, 0.152, 0.282]  # Nm
  damping: [0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1]  # Nm s/rad
  armature: [0.3, 0.3, 0.3, 0.3, 0.1, 0.1, 0.1]  # kg m^2
  delay: 0.0  # seconds from sending a target to its taking effect
  action_scale: 1.0  # multiplies a policy's steps
calibrated: {}  # `calibrate` lists here what it has measured, with the held-out error in mm

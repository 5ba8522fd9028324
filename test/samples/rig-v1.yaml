version: 1
robot: panda
bin: {wall_x: 0.71325, floor_z: 0.08177, centre_y: -0.0137, length: 0.45, width: 
    0.5408, wall_height: 0.106}
camera:
  position: [0.348675, 0.563034, 0.799527]
  quaternion_xyzw: [-0.2708811, 0.8875437, -0.3668813, 0.0654813]
  mode: nfov_unbinned
  depth_offset: -0.00558
arm:
  friction: [0.617, 1.111, 0.863, 1.512, 0.913, 0.436, 0.596]
  damping: [0.51, 0.585, 0.573, 0.823, 0.717, 0.699, 0.691]
  armature: [0.411, 0.456, 0.446, 0.489, 0.154, 0.15, 0.158]
  delay: 0.03
  action_scale: 1.11
calibrated: {camera: 0.58, bin: 0.4, arm: 0.19}

# Where the paper's camera stood (Zhou and Held's easy_handeye result for its colour camera), moved
# to the depth camera with another Kinect's extrinsics. It is too near for the narrow depth modes.
# Whatever a rig file leaves out is as in default.yaml.
version: 1
camera:
  position: [0.3323, -0.4203, 0.2911]
  quaternion_xyzw: [-0.7842, 0.2208, -0.2335, 0.5309]
  mode: wfov_binned

"""The rigs, objects and starts that the presets train on, as ranges of parameters."""

from grasp_ungraspable.sim.shapes import Kind

TABLE_3_GROWTH = {
    "size_x": (0.15, 0.01, 0.01),
    "size_z": (0.05, 0.01, 0.01),
    "bin_friction": (0.3, 0.1, 0.1),
    "finger_friction": (3, 1, 0),
    "density": (86, 43, 86),
    "translation_scale": (1, 1 / 6, 0),
    "rotation_scale": (1, 0.25, 0),
    "gap": (0, 0, 0.01),
    "wall_x": (0.725, 0.01, 0.01),
    "floor_z": (0.065, 0.01, 0.01),
}

# Enough variation that a policy for one box cannot lean on the quirks of the fast physics.
JITTER = {
    "bin_friction": (0.25, 0.36),
    "finger_friction": (2.3, 3.7),
    "friction_scale": (0.75, 1.3),
    "contact_hardness": (0.97, 0.999),
    "position_bias": (0, 0.002),
}
# What differs between real rigs and objects.
ANY_RIG = {
    "size_x": (0.13, 0.18),
    "size_y": (0.13, 0.31),
    "size_z": (0.03, 0.077),
    "mass": (0.04, 0.42),
    "mass_offset": (0, 0.2),
    "floor_friction": (0.1, 0.7),
    "wall_friction": (0.1, 0.72),
    "finger_friction": (1.4, 3),
    "contact_time": (0.016, 0.03),
    "contact_hardness": (0.96, 0.999),
    "wall_x": (0.62, 0.76),
    "floor_z": (0.03, 0.12),
    "wall_height": (0.08, 0.16),
    "gap": (0, 0.125),
    "side": (-0.085, 0.085),
    "yaw": (-0.55, 0.55),
    "scattered": (0, 0.5),
    "translation_scale": (0.65, 1),
    "rotation_scale": (0.5, 1),
    "friction_scale": (0.4, 2.15),
    "damping": (0, 1.5),
    "motor_inertia": (0, 1.05),
    "joint_spread": (0, 0.25),
    "delay": (0, 0.25),
    "position_noise": (0, 0.002),
    "rotation_noise": (0, 0.01),
    "position_bias": (0, 0.0045),
    "rotation_bias": (0, 0.025),
    "bin_error": (0, 0.008),
    "dropped_frames": (0, 0.04),
    "shoves": (0, 0.01),
}
TYPICAL = {
    "size_x": 0.153,
    "mass": 0.09,
    "mass_offset": 0,
    "floor_friction": 0.4,
    "finger_friction": 2.5,
    "wall_x": 0.725,
    "floor_z": 0.065,
    "wall_height": 0.107,
    "translation_scale": 1,
    "rotation_scale": 1,
    "joint_spread": 0,
    "bin_error": 0,
}
_BOXES_ONLY = ("floor_friction", "wall_friction", "shoves")
ANY_SHAPE = {  # gentler, since most shapes leave the fingers a few millimetres
    **{name: ends for name, ends in ANY_RIG.items() if name not in _BOXES_ONLY},
    "shaped": (0.92, 0.92),
    "shape": (0, 1),
    "mass": (0.04, 0.3),
    "mass_offset": (0, 0.1),
    "bin_friction": (0.2, 0.7),
    "finger_friction": (2, 3.2),
    "scattered": (0, 0.1),
    "translation_scale": (0.85, 1),
    "rotation_scale": (0.8, 1),
    "friction_scale": (0.6, 1.7),
    "damping": (0, 0.8),
    "motor_inertia": (0, 0.45),
    "delay": (0, 0.15),
    "position_noise": (0, 0.001),
    "position_bias": (0, 0.003),
}
# Where the ranges start. The others are whole from the first step.
EASY = {
    **TYPICAL,
    "scattered": 0,
    "position_bias": 0,
}

_USUAL = {  # an object near the wall of a well-measured bin
    "wall_x": (0.71, 0.74),
    "floor_z": (0.055, 0.075),
    "wall_height": (0.1, 0.115),
    "scattered": (0, 0),
    "bin_error": (0, 0.002),
    "shoves": (0, 0),
    "dropped_frames": (0, 0.01),
    "translation_scale": (0.95, 1),
    "rotation_scale": (0.95, 1),
    "joint_spread": (0, 0.1),
}
_CARTON = {
    **_USUAL,
    "size_x": (0.145, 0.168),
    "size_z": (0.045, 0.077),
    "mass": (0.08, 0.37),
    "mass_offset": (0, 0.17),
    "floor_friction": (0.2, 0.45),
    "wall_friction": (0.2, 0.45),
}
_USUAL_ARM = {
    "friction_scale": (0.8, 1.3),
    "motor_inertia": (0, 0.4),
    "damping": (0, 0.5),
    "delay": (0, 0.1),
    "finger_friction": (2, 3),
    "position_bias": (0, 0.002),
    "rotation_bias": (0, 0.012),
}
_STICKY_AND_LIGHT = {
    **_USUAL,
    "size_z": (0.04, 0.06),
    "mass": (0.04, 0.12),
    "floor_friction": (0.45, 0.7),
    "wall_friction": (0.47, 0.72),
}
_HEAVY_MOTORS = {"motor_inertia": (0.85, 1.05)}
# Drawn independently, these come up too rarely to be learned, and each needs its own motion.
BOX_EMPHASES = {
    "bouncing arm": {**_CARTON, **_HEAVY_MOTORS, "friction_scale": (0.4, 0.8)},
    "stiff joints": {**_CARTON, "motor_inertia": (0.3, 1.05), "friction_scale": (1.6, 2.15)},
    "loose weights": {**_CARTON, "mass": (0.2, 0.38), "mass_offset": (0.12, 0.18)},
    "sticky wall": _STICKY_AND_LIGHT,
    "sticky wall, heavy motors": {**_STICKY_AND_LIGHT, **_HEAVY_MOTORS},
    "short steps": {
        **_CARTON,
        **_USUAL_ARM,
        "wall_x": (0.7, 0.75),
        "size_x": (0.135, 0.165),
        "size_z": (0.037, 0.063),
        "mass": (0.04, 0.33),
        "floor_friction": (0.1, 0.5),
        "wall_friction": (0.1, 0.52),
        "translation_scale": (0.65, 0.9),
        "rotation_scale": (0.5, 0.9),
    },
    "scattered": {"scattered": (0.5, 0.5), "wall_friction": (0.15, 0.45)},
}
KINDS: tuple[Kind, ...] = ("tub", "tub", "tub", "bottle", "bottle", "pillow", "bag", "bag", "bag")
_SMOOTH = {**_USUAL, **_USUAL_ARM, "bin_friction": (0.2, 0.45), "mass": (0.04, 0.15)}
SCAN_EMPHASES = {
    "smooth": _SMOOTH,
    "tubs": {**_SMOOTH, "shape": (0, 1 / 3)},
    "rough bags": {
        **_SMOOTH,
        "shape": (2 / 3, 1),
        "bin_friction": (0.5, 0.7),
        "mass": (0.13, 0.26),
    },
}

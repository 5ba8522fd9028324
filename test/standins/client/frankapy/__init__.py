"""The parts of frankapy (`ros2_humble`) that the driver uses, for machines without it."""

from types import SimpleNamespace

SkillType = SimpleNamespace(ImpedanceControlSkill=3)
TrajectoryGeneratorType = SimpleNamespace(
    PassThroughJointTrajectoryGenerator=12, PassThroughPoseTrajectoryGenerator=14
)
FeedbackControllerType = SimpleNamespace(
    CartesianImpedanceFeedbackController=0, JointImpedanceFeedbackController=4
)
TerminationHandlerType = SimpleNamespace(TimeTerminationHandler=4)
SensorDataMessageType = SimpleNamespace(JOINT_POSITION=5, POSE_POSITION=8, SHOULD_TERMINATE=9)

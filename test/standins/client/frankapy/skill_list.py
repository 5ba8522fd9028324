from franka_interface_msgs.action import ExecuteSkill

from frankapy import proto


def _require(kind, *values):
    """Like frankapy, take no tuple, array or NumPy number."""
    assert all(type(value) is kind for value in values)


class Skill:
    def __init__(
        self,
        skill_type,
        generator,
        *,
        feedback_controller_type,
        termination_handler_type,
        skill_desc,
    ):
        self._fields = {
            "skill_type": skill_type,
            "skill_description": skill_desc,
            "trajectory_generator_type": generator,
            "feedback_controller_type": feedback_controller_type,
            "termination_handler_type": termination_handler_type,
        }

    def _fill(self, slot, data):
        self._fields |= {f"{slot}_param_data": data, f"{slot}_param_data_size": len(data)}

    def add_trajectory_params(self, data):
        self._fill("trajectory_generator", data)

    def add_goal_joints(self, run_time, joints):
        _require(float, run_time)
        _require(list, joints)
        message = proto.JointTrajectoryGeneratorMessage(run_time=run_time, joints=joints)
        self.add_trajectory_params(message.SerializeToString())

    def add_cartesian_impedances(self, six):
        _require(list, six)
        message = proto.CartesianImpedanceFeedbackControllerMessage(
            translational_stiffnesses=six[:3], rotational_stiffnesses=six[3:]
        )
        self._fill("feedback_controller", message.SerializeToString())

    def add_joint_gains(self, k_gains, d_gains):
        _require(list, k_gains, d_gains)
        message = proto.JointImpedanceFeedbackControllerMessage(k_gains=k_gains, d_gains=d_gains)
        self._fill("feedback_controller", message.SerializeToString())

    def add_time_termination_params(self, buffer_time):
        _require(float, buffer_time)
        message = proto.TimeTerminationHandlerMessage(buffer_time=buffer_time)
        self._fill("termination_handler", message.SerializeToString())

    def create_goal(self):
        return ExecuteSkill.Goal(**self._fields)

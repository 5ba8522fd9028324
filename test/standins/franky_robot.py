"""franky-sim's FR3 with a bin and a box, on libfranka's wire protocol, in a process of its own.

The arm, its friction and its fingers are franky-sim's, and so not those of training. Added here are
what it lacks: the external force, and reflexes at the thresholds that the client sets.
Physics advances only on request, waiting for each torque, so that a loaded machine changes nothing.
"""

import multiprocessing
import os
import select
import socket
import struct
from contextlib import suppress
from unittest.mock import patch
from xml.etree import ElementTree

import numpy as np
import psutil

from grasp_ungraspable.core import objects, panda, poses

ADDRESS = "127.0.0.1"
_FORCE_LAG = 0.02  # seconds
_CARTESIAN_REFLEX = tuple(i == 7 for i in range(41))


def isolated():
    """franky-sim and libfranka listen on every interface."""
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def patient_client():
    """A patch under which libfranka waits a minute for a state, and not its fixed second.

    That timeout is on the wall clock, where the simulator's process may stall for longer.
    """
    from grasp_ungraspable.hardware.franky_driver import FrankyDriver

    option = socket.SOL_SOCKET, socket.SO_RCVTIMEO
    second, minute = (struct.pack("ll", seconds, 0) for seconds in (1, 60))

    def patiently(connect):
        def connected(driver):
            connect(driver)
            for link in psutil.Process().net_connections("udp"):
                with suppress(OSError), socket.socket(fileno=os.dup(link.fd)) as udp:
                    if udp.getsockopt(*option, len(second)) == second:
                        udp.setsockopt(*option, minute)

        return connected

    names = ("_connect_arm", "_connect_hand")
    return patch.multiple(FrankyDriver, **{n: patiently(getattr(FrankyDriver, n)) for n in names})


class FrankyRobot:
    """Has the attributes of `_Simulation.report`, as of the last call."""

    def __init__(self, box, rig, seed=0, home=panda.PAPER_HOME):
        start = home + np.random.default_rng(seed).normal(size=7) * 0.02
        context = multiprocessing.get_context("spawn")
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(other_end, box, rig.bin, start))
        self._process.start()
        other_end.close()
        self.advance(0.001)

    def advance(self, seconds):
        self._call("advance", seconds)

    def reflex(self):
        self._call("reflex")

    def lay_box(self):
        self._call("lay_box")

    def close(self):
        self._process.kill()
        self._process.join()

    def _call(self, *request):
        self._pipe.send(request)
        vars(self).update(self._pipe.recv())


def _serve(pipe, *scene):
    simulation = _Simulation(*scene)
    while True:
        while not pipe.poll(0.005):  # libfranka gives up after a second of silence
            simulation.exchange()
        name, *arguments = pipe.recv()
        getattr(simulation, name)(*arguments)
        pipe.send(simulation.report())


def _add(parent, tag, **attributes):
    texts = {key: " ".join(map(str, np.atleast_1d(value))) for key, value in attributes.items()}
    return ElementTree.SubElement(parent, tag, texts)


def _furnish(simulator, box, bin):
    simulator.scene.find("option").attrib.update(cone="elliptic", impratio="20")
    for part in simulator.worldbody.iter("geom"):
        if "pad" in part.get("class", "") or part.get("mesh") == "finger_0":
            part.set("friction", "3 0.005 0.0001")
    surface = {"type": "box", "friction": 0.3, "priority": 1}
    middle, half = bin.wall_x - bin.length / 2, bin.wall_height / 2
    for position, size in (
        ((middle, bin.centre_y, bin.floor_z - 0.02), (bin.length / 2, bin.width / 2, 0.02)),
        ((bin.wall_x + 0.005, bin.centre_y, bin.floor_z + half), (0.005, bin.width / 2, half)),
    ):
        _add(simulator.worldbody, "geom", pos=position, size=size, **surface)
    at = (bin.wall_x - box.size[0] / 2, bin.centre_y, bin.floor_z + box.size[2] / 2)
    body = _add(simulator.worldbody, "body", name="box", pos=at)
    _add(body, "freejoint", name="box")
    _add(body, "geom", type="box", size=np.divide(box.size, 2), mass=objects.mass_of(box))


class _Simulation:
    def __init__(self, box, bin, joints):
        import mujoco
        from franky_sim import franka_robot_protocol as protocol
        from franky_sim.franka_robot_server import FrankaRobotServer
        from franky_sim.mujoco_simulator import MujocoSimulator

        self._mujoco, self._protocol, self._box, self._bin = mujoco, protocol, box, bin
        self._simulator = simulator = MujocoSimulator()
        simulator.init()
        self._robot = simulator.add_robot(joints, panda.GRIPPER_WIDTH)
        _furnish(simulator, box, bin)
        self._server = server = FrankaRobotServer(self._robot, [ADDRESS])
        server.init()
        simulator.start()
        server.process_commands()
        simulator.step()

        self._threshold, self._reflexed, self._sessions, self._moving = np.inf, False, 0, False
        self._force, model = np.zeros(3), simulator.model
        self._arm = 1.0 * (model.body_rootid == model.body("robot0_base").id)
        server._get_state_bytes = self._state_bytes
        self._answered = None  # the newest state that this motion's client has answered
        self._take_command, server._handle_udp_command = server._handle_udp_command, self._note
        # The hand would count each idle exchange as a step in which its fingers stood still.
        hand = server.gripper_server
        self._watch_fingers, hand._post_process_commands = hand._post_process_commands, lambda: None
        protocol.SetCollisionBehaviorCommand.handle = lambda command, _: self._set_reflex(command)
        protocol.AutomaticErrorRecoveryCommand.handle = lambda command, _: self._recover(command)

    def exchange(self):
        self._server.process_commands()
        self._server.send_state()

    def advance(self, seconds):
        server = self._server
        for _ in range(round(seconds * 1000)):
            self._await_torque()
            self._simulator.step()
            self._watch_fingers()
            self._feel()
            server.send_state()
            self._sessions += bool(server.current_motion_id) and not self._moving
            self._moving = bool(server.current_motion_id)
        if self._moving and np.abs(self._force).max() > self._threshold:
            self.reflex()

    def lay_box(self):
        model, data = self._simulator.model, self._simulator.data
        data.joint("box").qpos = *model.body("box").pos, 1, 0, 0, 0
        data.joint("box").qvel = 0

    def _feel(self):
        """Filtered, as a Franka's estimate is. franky-sim limits its fingers' speed by switching
        their force, so they hammer a box with 90 N for single milliseconds, and 15 N on average.
        """
        model, data = self._simulator.model, self._simulator.data
        self._mujoco.mj_rnePostConstraint(model, data)
        force = -self._arm @ data.cfrc_ext[:, 3:]
        self._force += (force - self._force) * model.opt.timestep / _FORCE_LAG

    def _await_torque(self):
        """A client that is in its control loop answers each newest state, however late."""
        server = self._server
        while True:
            if server.current_motion_id and self._answered != self._newest_state:
                select.select([server._FrankaServer__udp_socket], [], [], 0.05)
            server.process_commands()
            if not server.current_motion_id:
                self._answered = None
            if self._answered in (None, self._newest_state):
                return

    @property
    def _newest_state(self):
        return self._server._FrankaServer__message_id - 1

    def _note(self, command):
        (self._answered,) = struct.unpack_from("<Q", command)
        self._take_command(command)

    def reflex(self):
        server, protocol = self._server, self._protocol
        self._reflexed, motion = True, server.current_motion_id
        server.stop_motion(send_preemption_signal=False)
        server.reset_current_motion_id()
        if motion:
            move, status = protocol.RobotCommand.kMove, protocol.MoveStatus.kReflexAborted
            protocol.BaseCommand.send_response(server._tcp_socket, move, motion, status)

    def report(self):
        body = self._simulator.data.body("box")
        T_base_object = poses.pose(body.xpos, body.xmat.reshape(3, 3))
        lowest = poses.transform(T_base_object, self._box.hulls[0])[:, 2].min()
        return {
            "joints": np.array(self._robot.inner_state.q),
            "gripper_width": self._robot.hand_width,
            "T_base_object": T_base_object,
            "clearance": lowest - self._bin.floor_z,
            "in_control": bool(self._server.current_motion_id),
            "sessions": self._sessions,
            "threshold": self._threshold,
        }

    def _state_bytes(self):
        state = self._server.robot_state.replace(O_F_ext_hat_K=(*self._force, 0.0, 0.0, 0.0))
        if self._reflexed:
            mode = self._protocol.RobotMode.kReflex
            state = state.replace(
                robot_mode=mode, errors=_CARTESIAN_REFLEX, reflex_reason=_CARTESIAN_REFLEX
            )
        return state.pack_state()

    def _set_reflex(self, command):
        self._threshold = min(command.upper_force_thresholds_nominal[:3])
        command.reply(0)

    def _recover(self, command):
        self._reflexed = False
        command.reply(0)
